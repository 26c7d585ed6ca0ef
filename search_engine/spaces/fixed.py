"""A space of networks that are given whole, such as one that a user has edited."""

from typing import Literal

from search_engine.architecture.spec import Architecture
from search_engine.spaces.base import Baseline, BaseSpace, Choices, Decision, Options
from search_engine.spaces.pretrained import Backbone


class FixedSpace(BaseSpace):
    """`cut_from` names the preset whose pretrained weights they inherit. The first network is the reference."""

    format: Literal[1] = 1
    kind: Literal["fixed"] = "fixed"
    networks: Options[Architecture]
    cut_from: Backbone | None = None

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
