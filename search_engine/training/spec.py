"""What a training is asked to do, and what it reports. Nothing here imports torch."""

from math import sqrt
from typing import Literal, Self

from pydantic import Field, model_validator

from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import DatasetInfo
from search_engine.detection.spec import AveragePrecision
from search_engine.schema import Spec, digest
from search_engine.training.recipes import Recipe, RecipeChanges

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
    # How often the validation accuracy is looked at on the way, for the curves.
    checks: int = 0

    @model_validator(mode="after")
    def _can_be_taught(self) -> Self:
        if self.teacher and (self.architecture.detector or self.teacher.architecture.detector):
            raise ValueError("only a classifier can have a teacher, or be one")
        return self

    @property
    def key(self) -> str:
        network = build_graph(self.architecture).key
        return digest([network, self.data.key, self.model_dump(mode="json", exclude={"architecture", "data"})])


class FurtherTraining(Spec):
    """A final training that a user asks for. It goes on from the network's weights, unless it begins `afresh`."""

    epochs: float = Field(default=20, gt=0, le=10_000)
    recipe: RecipeChanges = {}
    afresh: bool = False
    seed: int = Field(default=2, ge=0, lt=2**31)

    @property
    def checks(self) -> int:
        return min(20, max(2, round(self.epochs)))


class PaceJob(Spec):
    """Time a few steps of a training, so that a search can plan its budget. `presets` are fetched first."""

    kind: Literal["pace"] = "pace"
    presets: tuple[str, ...] = ()
    training: TrainJob


class Pace(Spec):
    kind: Literal["pace"] = "pace"
    epoch_s: float


class Accuracy(Spec):
    """`loss`, the cross-entropy, tells apart models that get equally many right, as most do on a small split."""

    correct: int
    total: int
    loss: float = 0

    @property
    def value(self) -> float:
        return self.correct / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        spread = 1.96**2 / self.total
        centre = self.value + spread / 2
        half = sqrt(spread * (self.value * (1 - self.value) + spread / 4))
        return max(0, (centre - half) / (1 + spread)), min(1, (centre + half) / (1 + spread))


class Curves(Spec):
    """Each point is an epoch and the value then."""

    loss: tuple[tuple[float, float], ...] = ()
    val_accuracy: tuple[tuple[float, float], ...] = ()


class Trained(Spec):
    """`epochs` is what was done: less than was asked, and not `complete`, if time ran out.

    `weights` and `predictions` are store names. `weights` is empty once they have been discarded.
    """

    kind: Literal["train"] = "train"
    val: Accuracy | AveragePrecision
    test: Accuracy | AveragePrecision
    recipe: Recipe
    seed: int
    pretrained: str | None = None
    epochs: float
    complete: bool
    epoch_s: float
    curves: Curves
    weights: str
    predictions: str

    def after(self, earlier: "Trained") -> "Trained":
        """This training and the one that it went on from, as one."""
        curves = {
            name: (*points, *((round(earlier.epochs + epoch, 4), value) for epoch, value in getattr(self.curves, name)))
            for name, points in earlier.curves
        }
        return self.replace(epochs=round(earlier.epochs + self.epochs, 6), curves=curves)

    def since(self, earlier: "Trained") -> "Trained":
        """The part of this training that followed `earlier`, which it began with."""
        curves = {
            name: [
                (round(epoch - earlier.epochs, 4), value)
                for epoch, value in points[len(getattr(earlier.curves, name)) :]
            ]
            for name, points in self.curves
        }
        return self.replace(epochs=round(self.epochs - earlier.epochs, 6), curves=curves)
