"""The base of every spec, and how specs are read from users' files."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from search_engine.errors import FieldErrors, InputError

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200, pattern=r"^[^\x00-\x1f]*$")]


class Spec(BaseModel):
    """Frozen, validated data. A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, content: Any) -> Self:
        with input_errors():
            return cls.model_validate(content)

    def replace(self, **changes: Any) -> Self:
        return self.parse({name: getattr(self, name) for name in type(self).model_fields} | changes)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


@contextmanager
def input_errors() -> Iterator[None]:
    """Turn pydantic's report into one line that names each field."""
    try:
        yield
    except ValidationError as error:
        problems = [
            (".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, "))
            for problem in error.errors()
        ]
        # A list whose items were refused is also reported as too short.
        problems = [(at, text) for at, text in problems if not any(other.startswith(f"{at}.") for other, _ in problems)]
        raise FieldErrors(problems) from None


def parse_document(content: bytes | str, name: str) -> dict[str, Any]:
    """The mapping in a YAML or JSON document."""
    try:
        # JSON may be indented with tabs, which YAML forbids.
        document = json.loads(content) if name.lower().endswith(".json") else yaml.safe_load(content)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{name} cannot be read: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{name} must hold keys and values.")
    return document


def read_document(path: Path) -> dict[str, Any]:
    return parse_document(path.read_bytes(), path.name)


def digest(content: Any) -> str:
    """A stable key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:24]
