"""The errors that callers tell apart."""


class InputError(Exception):
    """Something that the user gave cannot be used. The message names the cause and is shown as it is."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field

    def by_field(self) -> dict[str, list[str]]:
        return {self.field or "non_field_errors": [str(self)]}


class FieldErrors(InputError):
    """Several at once, each as a field and its message."""

    def __init__(self, problems: list[tuple[str, str]]) -> None:
        super().__init__("; ".join(f"{field}: {text}" if field else text for field, text in problems), problems[0][0])
        self.problems = problems

    def by_field(self) -> dict[str, list[str]]:
        return {field or "non_field_errors": [text] for field, text in self.problems}


class JobError(Exception):
    """A job cannot succeed, and trying it again would not help."""


class Stopped(Exception):
    """A job was asked to stop, and has saved what it needs to go on later."""
