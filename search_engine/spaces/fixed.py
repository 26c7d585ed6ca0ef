"""A space of networks that are given whole, such as one that a user has edited."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from search_engine.architecture.spec import Architecture
from search_engine.schema import Name
from search_engine.spaces.base import Baseline, BaseSpace, Choices, Decision
from search_engine.spaces.pretrained import Backbone

MOST_NETWORKS = 256
Networks = Annotated[
    tuple[Architecture, ...],
    Field(min_length=1, max_length=MOST_NETWORKS),
    AfterValidator(lambda networks: tuple(dict.fromkeys(networks))),
]


class FixedSpace(BaseSpace):
    """`cut_from` names the preset whose pretrained weights they inherit. The first network is the reference.

    A search's strategy chooses among them, unless it is to `take` them all, or the largest within its target from a
    list of rising size. It then trains those alike, if it is to `train` at all. To `inherit`, the first is trained
    beforehand, and each starts from its weights.
    """

    format: Literal[1] = 1
    kind: Literal["fixed"] = "fixed"
    networks: Networks
    cut_from: Backbone | None = None
    titles: tuple[Name, ...] = ()
    take: Literal["search", "all", "largest"] = "search"
    train: bool = True
    inherit: bool = False

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.titles and len(self.titles) != len(self.networks):
            raise ValueError(f"there are {len(self.titles)} titles for {len(self.networks)} different networks")
        if self.take == "search" and (self.titles or self.inherit or not self.train):
            raise ValueError("titles, train and inherit need `take: all` or `take: largest`")
        return self

    @property
    def decisions(self) -> list[Decision]:
        return [Decision("Network", "number", tuple(range(1, len(self.networks) + 1)))]

    @property
    def reference(self) -> Baseline:
        return Baseline(self.name, (0,))

    def extremes(self) -> list[Choices]:
        return [(at,) for at in range(len(self.networks))]

    @property
    def presets(self) -> tuple[str, ...]:
        return (self.cut_from,) if self.cut_from else ()

    def pretrained(self, choices: Choices) -> str | None:
        return self.cut_from

    def architecture(self, choices: Choices, channels: int, classes: int) -> Architecture:
        return self.networks[choices[0]].replace(classes=classes)
