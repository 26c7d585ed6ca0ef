"""Images with boxes on them: the true ones, or a detector's with a verdict on each."""

from typing import Literal

import numpy as np

from search_engine.datasets.boxes import ImageBoxes
from search_engine.datasets.dataset import Dataset
from search_engine.schema import Spec
from search_engine.standalone import overlaps

Kind = Literal["labelled", "crowd", "found", "right", "false", "missed"]
_RIGHT_IOU = 0.5


def hue_of(label: int) -> int:
    """Steps of the golden angle keep any number of classes apart."""
    return (250 + 137 * label) % 360


class ShownBox(Spec):
    """`box` is x1, y1, x2 and y2 in the pixels of the upright original. Only a detector's box has a `score`."""

    label: str
    number: int
    kind: Kind
    score: float | None = None
    box: tuple[float, float, float, float]

    @property
    def hue(self) -> int:
        return hue_of(self.number)

    @property
    def sides(self) -> tuple[float, float]:
        return round(self.box[2] - self.box[0], 2), round(self.box[3] - self.box[1], 2)


class Scene(Spec):
    width: int
    height: int
    boxes: tuple[ShownBox, ...]

    @property
    def tally(self) -> dict[str, int]:
        kinds = [box.kind for box in self.boxes]
        return {kind: kinds.count(kind) for kind in kinds}


def _scene(data: Dataset, index: int, boxes: list[tuple[np.ndarray, int, Kind, float | None]]) -> Scene:
    width, height = data.boxes.sizes[index].tolist()
    shown = (
        ShownBox(
            label=data.info.classes[label],
            number=label,
            kind=kind,
            score=score,
            box=tuple(np.multiply(corners, [width, height] * 2).round(2).tolist()),
        )
        for corners, label, kind, score in boxes
    )
    return Scene(width=width, height=height, boxes=tuple(shown))


def true_scene(data: Dataset, index: int) -> Scene:
    own = zip(*data.boxes.of(index), strict=True)
    return _scene(data, index, [(box, int(label), "crowd" if crowd else "labelled", None) for box, label, crowd in own])


def judge(truth: ImageBoxes, rows: np.ndarray, least_score: float) -> tuple[list[Kind], np.ndarray]:
    """A verdict on each of an image's `detections` from that score up, and which true boxes were missed."""
    missed, kinds = ~truth.crowd, list[Kind]()
    for row in rows[rows[:, 1] >= least_score]:
        fit = overlaps(row[2:, None], truth.corners.T) * (missed & (truth.labels == row[0]))
        crowds, centre = truth.corners[truth.crowd & (truth.labels == row[0])], (row[2:4] + row[4:]) / 2
        if fit.max(initial=0) >= _RIGHT_IOU:
            missed[fit.argmax()] = False
            kinds.append("right")
        else:
            kinds.append("crowd" if ((crowds[:, :2] < centre) & (centre < crowds[:, 2:])).all(1).any() else "false")
    return kinds, missed


def judged_scene(data: Dataset, index: int, rows: np.ndarray, least_score: float) -> Scene:
    truth = data.boxes.of(index)
    kinds, missed = judge(truth, rows, least_score)
    boxes: list[tuple[np.ndarray, int, Kind, float | None]]
    boxes = [(row[2:], int(row[0]), kind, round(float(row[1]), 4)) for row, kind in zip(rows, kinds, strict=False)]
    boxes += [(truth.corners[at], int(truth.labels[at]), "missed", None) for at in np.flatnonzero(missed)]
    return _scene(data, index, boxes)
