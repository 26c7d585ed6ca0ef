"""What a training is asked to do, and what it reports. Nothing here imports torch."""

from math import sqrt
from typing import Literal

from pydantic import Field

from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import DatasetInfo
from search_engine.schema import Spec, digest
from search_engine.training.recipes import Recipe

# What scoring an image costs, as a share of training on it.
SCORING_SHARE = 0.3


class Teacher(Spec):
    """A network trained on the same classes, and the store name of its weights."""

    architecture: Architecture
    weights: str


class TrainJob(Spec):
    """`parent` is the store name of the weights to start from.

    `pretrained` names the preset that the network was cut from. Without a parent, it starts from that one's weights.
    """

    kind: Literal["train"] = "train"
    architecture: Architecture
    data: DatasetInfo
    recipe: Recipe
    epochs: float = Field(gt=0)
    seed: int = 0
    parent: str | None = None
    pretrained: str | None = None
    teacher: Teacher | None = None

    @property
    def key(self) -> str:
        network = build_graph(self.architecture).key
        return digest([network, self.data.key, self.model_dump(mode="json", exclude={"architecture", "data"})])


class PaceJob(Spec):
    """Time a few steps of a training, so that a search can plan its budget. `presets` are fetched first."""

    kind: Literal["pace"] = "pace"
    presets: tuple[str, ...] = ()
    training: TrainJob


class Pace(Spec):
    kind: Literal["pace"] = "pace"
    epoch_s: float


class Accuracy(Spec):
    correct: int
    total: int

    @property
    def value(self) -> float:
        return self.correct / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        spread = 1.96**2 / self.total
        centre = self.value + spread / 2
        half = sqrt(spread * (self.value * (1 - self.value) + spread / 4))
        return (centre - half) / (1 + spread), (centre + half) / (1 + spread)


class Trained(Spec):
    """`epochs` is what was done: less than was asked, and not `complete`, if time ran out.

    `weights` and `predictions` are store names. `losses` is the training loss at even steps from start to end.
    """

    kind: Literal["train"] = "train"
    val: Accuracy
    test: Accuracy
    recipe: Recipe
    seed: int
    pretrained: str | None = None
    epochs: float
    complete: bool
    epoch_s: float
    losses: tuple[float, ...]
    weights: str
    predictions: str
