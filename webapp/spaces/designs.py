"""A space as it is edited and saved, and as a file."""

from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator

from search_engine.architecture.spec import MAX_STAGES
from search_engine.errors import InputError
from search_engine.schema import Spec
from search_engine.spaces.builtin import AUTO, Space, builtin_space, check_space_name, parse_space
from search_engine.spaces.factorised import FactorisedSpace, StageSpace
from search_engine.spaces.fixed import FixedSpace

# The size of image that built-in spaces are fitted to where no dataset says.
PHOTO = (224, 224)


def _reference_only(stage: StageSpace) -> StageSpace:
    block, expansion = stage.operations[0]
    firsts = {name: options[:1] for name, options in stage if isinstance(options, tuple)}
    return stage.replace(**firsts | {"blocks": (block,), "expansions": (expansion,)})


class Design(Spec):
    """`locked` numbers stages from one. Their options stay in `space`, but only the reference's are searched."""

    space: Space
    locked: tuple[int, ...] = Field(default=(), max_length=MAX_STAGES)

    @field_validator("space", mode="before")
    @classmethod
    def _of_its_kind(cls, space: Any) -> Space:
        if isinstance(space := parse_space(space), FixedSpace):
            raise ValueError("a list of whole networks has no choices to edit")
        return space

    @field_validator("locked")
    @classmethod
    def _stages_exist(cls, locked: tuple[int, ...], info: ValidationInfo) -> tuple[int, ...]:
        if space := info.data.get("space"):
            count = len(space.stages) if isinstance(space, FactorisedSpace) else 0
            for number in set(locked) - set(range(1, count + 1)):
                raise ValueError(f"there is no stage {number} to lock")
        return tuple(sorted(set(locked)))

    @property
    def searched(self) -> Space:
        if not isinstance(self.space, FactorisedSpace):
            return self.space
        stages = enumerate(self.space.stages, 1)
        return self.space.replace(stages=[_reference_only(s) if at in self.locked else s for at, s in stages])

    def named(self, name: str) -> Self:
        return self.replace(space=self.space.replace(name=name))


def read_design(document: dict[str, Any], file_name: str) -> Design:
    """From a search file, with or without its other settings, or from a bare space."""
    if not document.keys() & {"space", "stages", "resolutions"}:
        raise InputError(f"{file_name} holds no space: it has neither `space` nor `resolutions` and `stages`.")
    space = document.get("space", document)
    if space == AUTO:
        raise InputError(f"{file_name} leaves the space to be chosen for the data, so there is none to import.")
    if isinstance(space, str):
        try:
            return Design(space=builtin_space(check_space_name(space), PHOTO))
        except ValueError as error:
            raise InputError(f"space: {error}") from None
    if isinstance(space, dict):
        space = {"name": file_name.rpartition(".")[0][:200], **space}
    return Design.parse({"space": space})
