"""What a network's outputs mean, and how good they are. Nothing here imports torch."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import Dataset
from search_engine.detection.scoring import Evaluation, box_agreement, box_error, detections
from search_engine.detection.spec import AveragePrecision
from search_engine.training.spec import Accuracy


class Drift(NamedTuple):
    """A rounded network against the exact one, in shares, and with no need of labels.

    `likely_loss` is the score that it would lose if the exact one were right. `error` is in its outputs.
    """

    likely_loss: float
    error: float


class Task(Protocol):
    """`outputs` and `answers` have a row for each image, and `indices` says which of the data's those are."""

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        """What a user is told. A training stores those for the held-out images."""

    def value(self, data: Dataset, indices: np.ndarray, answers: np.ndarray) -> float:
        """The score alone, from 0 to 1."""

    def grade(
        self, data: Dataset, indices: np.ndarray, batches: Iterable[np.ndarray]
    ) -> tuple[Accuracy | AveragePrecision, np.ndarray]:
        """The whole score and the answers, from batches of outputs."""

    def agreement(self, answers: np.ndarray, wanted: np.ndarray) -> float: ...

    def drift(self, outputs: np.ndarray, exact: np.ndarray) -> Drift: ...


class Classification:
    def answers(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(1).astype(np.int32)

    def value(self, data: Dataset, indices: np.ndarray, answers: np.ndarray) -> float:
        return self.agreement(answers, data.labels[indices])

    def grade(self, data: Dataset, indices: np.ndarray, batches: Iterable[np.ndarray]) -> tuple[Accuracy, np.ndarray]:
        logits, labels = np.concatenate(list(batches)), data.labels[indices]
        answers, shifted = self.answers(logits), logits - logits.max(1, keepdims=True)
        losses = np.log(np.exp(shifted).sum(1)) - shifted[np.arange(len(labels)), labels]
        return Accuracy(correct=int((answers == labels).sum()), total=len(labels), loss=float(losses.mean())), answers

    def agreement(self, answers: np.ndarray, wanted: np.ndarray) -> float:
        return float(np.mean(answers == wanted))

    def drift(self, outputs: np.ndarray, exact: np.ndarray) -> Drift:
        """The error is the logits', over their spread."""
        odds = np.exp(exact - exact.max(1, keepdims=True))
        return Drift(
            likely_loss=float(np.mean((1 - odds[np.arange(len(odds)), outputs.argmax(1)]) / odds.sum(1))),
            error=math.sqrt((outputs - exact).var(1).mean() / max(exact.var(1).mean(), 1e-12)),
        )


class Detection:
    def __init__(self, most_boxes: int) -> None:
        self._most_boxes = most_boxes

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        return detections(outputs, self._most_boxes)

    def value(self, data: Dataset, indices: np.ndarray, answers: np.ndarray) -> float:
        return Evaluation(data, indices, answers).value

    def grade(
        self, data: Dataset, indices: np.ndarray, batches: Iterable[np.ndarray]
    ) -> tuple[AveragePrecision, np.ndarray]:
        answers = np.concatenate(list(map(self.answers, batches)))
        return Evaluation(data, indices, answers).summary(), answers

    def agreement(self, answers: np.ndarray, wanted: np.ndarray) -> float:
        return box_agreement(answers, wanted)

    def drift(self, outputs: np.ndarray, exact: np.ndarray) -> Drift:
        """A box's own error is far larger than rounding's and unrelated to it, so the two add as squares."""
        error = box_error(outputs, exact)
        return Drift(likely_loss=error**2 / 2, error=error)


def task_of(architecture: Architecture) -> Task:
    return Detection(architecture.detector.most_boxes) if architecture.detector else Classification()
