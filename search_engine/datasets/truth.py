"""What an import makes of the labels: a class for each image, or its boxes."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from PIL import Image
from scipy.cluster.vq import kmeans2

from search_engine.datasets.boxes import Boxes
from search_engine.datasets.classes import box_class_names, class_names
from search_engine.datasets.dataset import SPLITS, BoxSummary
from search_engine.datasets.duplicates import group_duplicates
from search_engine.datasets.images import from_pixels
from search_engine.datasets.listing import Item, Listing
from search_engine.datasets.mirroring import SIDE, check_mirroring
from search_engine.datasets.splits import TRAIN
from search_engine.standalone import overlaps

_MOST_SHAPES, _CLUSTERED_BOXES, _MOST_CROPS = 9, 5000, 2000
# Shapes are added until the boxes overlap their nearest this much, on average.
_GOOD_FIT = 0.8
# Boxes in the same cells of a grid this fine are in the same places.
_GRID = 16
_MOST_COPIES = 4


class Classes:
    """`labels` is what the splits are stratified by."""

    shortage = "a class needs three or more different images"

    def __init__(self, listing: Listing, items: list[Item]) -> None:
        self.names = class_names(listing, items)
        number_of = {name: number for number, name in enumerate(self.names)}
        self.labels = np.array([number_of[item.label] for item in items], np.int64)
        self.arrays: dict[str, np.ndarray] = {}

    def groups(self, sketches: np.ndarray) -> np.ndarray:
        return group_duplicates(sketches)

    def differ(self, images: tuple[int, ...]) -> bool:
        return len(set(self.labels[list(images)])) > 1

    def counts(self, chosen: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels[chosen], minlength=len(self.names))

    def learn(self, pixels: np.ndarray, splits: np.ndarray) -> dict[str, Any]:
        """Its part of the `DatasetInfo`."""
        check = check_mirroring(pixels, self.labels, splits)
        return {"mirror": bool(check and check.helps), "mirror_check": check}


def usual_shapes(boxes: Boxes, chosen: np.ndarray) -> list[list[float]]:
    """The few heights and widths that the boxes cluster around. Each class counts alike, as it does in mAP."""
    random, labels = np.random.default_rng(0), boxes.box_labels[chosen]
    weights = 1 / np.bincount(labels)[labels]
    corners = random.choice(boxes.corners[chosen], _CLUSTERED_BOXES, p=weights / weights.sum())
    sides = (corners[:, 2:] - corners[:, :2])[:, ::-1].astype(np.float64)
    for count in range(1, _MOST_SHAPES + 1):
        with warnings.catch_warnings(action="ignore"):  # of a cluster that stays empty
            centres, nearest = kmeans2(np.log(sides), count, iter=20, minit="++", seed=random)
        shapes = np.exp(centres)
        if overlaps(*(np.vstack([0 * x.T, x.T]) for x in (sides, shapes[nearest]))).mean() >= _GOOD_FIT:
            break
    return sorted(shapes[np.unique(nearest)].clip(1e-4).round(4).tolist(), key=np.prod)


class Objects(Classes):
    """An image's label is the rarest class in it, so that each split gets some of every class."""

    shortage = "three or more different images must have boxes"

    def __init__(self, listing: Listing, items: list[Item]) -> None:
        self.names, number_of = box_class_names(listing, items)
        own = [[box for box in item.boxes if box.label in number_of] for item in items]
        flat = [box for boxes in own for box in boxes]
        self.boxes = boxes = Boxes(
            corners=np.array([box.corners for box in flat], np.float32),
            box_labels=np.array([number_of[box.label] for box in flat], np.int64),
            crowd=np.array([box.crowd for box in flat]),
            starts=np.cumsum([0, *map(len, own)]),
            sizes=np.array([item.size for item in items], np.int64),
        )
        self.arrays = boxes._asdict()
        present = [{number_of[box.label] for box in boxes if not box.crowd} for boxes in own]
        spread = Counter(label for labels in present for label in labels)
        rarest = (min(labels, key=lambda x: (spread[x], x), default=len(self.names)) for labels in present)
        self.labels = np.fromiter(rarest, np.int64)

    def _layout(self, index: int) -> bytes:
        corners, labels, _ = self.boxes.of(index)
        rows = np.column_stack([labels, (corners * _GRID).round()])
        return rows[np.lexsort(rows.T)].tobytes()

    def groups(self, sketches: np.ndarray) -> np.ndarray:
        """A fixed camera's images all look alike. Of so many, only those with the same boxes are copies."""
        groups, numbers = group_duplicates(sketches), dict[tuple[int, bytes], int]()
        crowded = np.bincount(groups) > _MOST_COPIES
        keys = ((group, self._layout(index) if crowded[group] else b"") for index, group in enumerate(groups))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def differ(self, images: tuple[int, ...]) -> bool:
        return len(set(map(self._layout, images))) > 1

    def counts(self, chosen: np.ndarray) -> np.ndarray:
        boxes = self.boxes
        return np.bincount(boxes.box_labels[chosen[boxes.images] & ~boxes.crowd], minlength=len(self.names))

    def learn(self, pixels: np.ndarray, splits: np.ndarray) -> dict[str, Any]:
        boxes, images = self.boxes, self.boxes.images
        summary = BoxSummary(
            images={name: int((splits == at).sum()) for at, name in enumerate(SPLITS)},
            empty_images=int((np.diff(boxes.starts) == 0).sum()),
            crowds=int(boxes.crowd.sum()),
            most=int(np.diff(boxes.starts).max()),
            shapes=usual_shapes(boxes, (splits[images] == TRAIN) & ~boxes.crowd),
        )
        # Mirrored scenes are as good as new ones, unless mirroring turns one class into another.
        chosen = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(~boxes.crowd))[:_MOST_CROPS])
        windows = boxes.corners[chosen] * (pixels.shape[2:0:-1] * 2)
        crops = [
            np.asarray(from_pixels(pixels[image]).resize((SIDE, SIDE), Image.Resampling.BILINEAR, tuple(window)))
            for image, window in zip(images[chosen], windows.tolist(), strict=True)
        ]
        stacked = np.reshape(crops, (len(crops), SIDE, SIDE, -1))
        check = check_mirroring(stacked, boxes.box_labels[chosen], splits[images[chosen]])
        return {"boxes": summary, "mirror": not (check and check.harms), "mirror_check": check}
