"""What a search needs from any kind of space."""

from abc import abstractmethod
from collections.abc import Sequence
from math import prod
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, Field

from search_engine.architecture.spec import Architecture
from search_engine.schema import Name, Spec

Choices = tuple[int, ...]
T = TypeVar("T")
# A set of options, in the order given.
Options = Annotated[
    tuple[T, ...], Field(min_length=1, max_length=32), AfterValidator(lambda o: tuple(dict.fromkeys(o)))
]


class Decision(NamedTuple):
    """`ordered` options are rising sizes. `group` names the part of the network, such as "Stage 2"."""

    group: str
    name: str
    options: tuple[Any, ...]
    ordered: bool = False


class Baseline(NamedTuple):
    label: str
    choices: Choices


class BaseSpace(Spec):
    name: Name = "custom"

    @property
    @abstractmethod
    def decisions(self) -> Sequence[Decision]: ...

    @property
    @abstractmethod
    def reference(self) -> Baseline:
        """The obvious network. Its latency is the target where the user gives none."""

    @abstractmethod
    def architecture(self, choices: Choices, channels: int, classes: int) -> Architecture: ...

    @abstractmethod
    def extremes(self) -> list[Choices]:
        """A few networks. They and the baselines hold the fastest and the slowest on any likely hardware."""

    def baselines(self) -> list[Baseline]:
        """What one would use without a search, the likely best first. A search trains the first that fits."""
        return [self.reference]

    @property
    def presets(self) -> tuple[str, ...]:
        """Those whose pretrained weights its networks need."""
        return ()

    def pretrained(self, choices: Choices) -> str | None:
        """The preset that this network is cut from, if any."""
        return None

    @property
    def size(self) -> int:
        """How many lists of choices there are. Some build the same network."""
        return prod(len(decision.options) for decision in self.decisions)

    def values(self, choices: Choices) -> dict[tuple[str, str], Any]:
        pairs = zip(self.decisions, choices, strict=True)
        return {(decision.group, decision.name): decision.options[choice] for decision, choice in pairs}
