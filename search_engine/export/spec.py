"""What an export is asked to do, and what it reports."""

from typing import Literal

from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import DatasetInfo
from search_engine.detection.spec import AveragePrecision
from search_engine.latency.spec import Measured, Target
from search_engine.schema import Spec
from search_engine.training.spec import Accuracy, Trained

# The accuracy or mAP that a faithful file may lose.
MOST_LOSS = 0.01


def loss_between(before: float, after: float) -> float:
    """Rounded, so that one image in a hundred is one point and no more."""
    return round(before - after, 9)


class ExportJob(Spec):
    """`target` decides the format and precision. `latency_ms` is the search's figure, if it timed that target."""

    kind: Literal["export"] = "export"
    architecture: Architecture
    data: DatasetInfo
    trained: Trained
    target: Target
    latency_ms: float | None


class Exported(Spec):
    """Scores of the file itself, in its own runtime. `agreement` is the share of held-out images on which it gives
    torch's answer, or of confident boxes that both give, and `bundle` the store name of the zip.

    `measured` is the file's timing on the machine that made it. It is not `faithful` if it loses more than a point
    against torch, even after the `repairs`.
    """

    kind: Literal["export"] = "export"
    val: Accuracy | AveragePrecision
    test: Accuracy | AveragePrecision
    agreement: float
    size_bytes: int
    bundle: str
    measured: Measured
    faithful: bool
    repairs: tuple[str, ...]
