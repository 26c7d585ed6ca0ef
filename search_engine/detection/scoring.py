"""COCO's mAP of a detector's boxes, and how far it would move on other images of the kind."""

from functools import cached_property
from typing import Any

import numpy as np
from hotcoco import COCO, COCOeval

from search_engine.datasets.dataset import Dataset
from search_engine.detection.spec import AveragePrecision
from search_engine.standalone import overlaps, select_boxes

_RESAMPLES = 200
# The interval is worked out at every third IoU, which moves with the mean of all ten and costs a third.
_RESAMPLED_IOUS = slice(None, None, 3)
_COCO_MOST = 100
_CONFIDENT, _TELLING_ANCHORS = 0.25, 20


def detections(outputs: np.ndarray, most: int) -> np.ndarray:
    """[image, most, 6]: the rows of `select_boxes`, and then rows with a score of zero."""
    found = np.zeros((len(outputs), most, 6), np.float32)
    for rows, output in zip(found, outputs, strict=True):
        kept = select_boxes(output, most)
        rows[: len(kept)] = kept
    return found


def box_agreement(found: np.ndarray, wanted: np.ndarray) -> float:
    """Of the confident boxes in either of two `detections`, the share that the other has too."""
    shared = []
    for these, those in (*zip(found, wanted, strict=True), *zip(wanted, found, strict=True)):
        these, those = these[these[:, 1] >= _CONFIDENT].T[:, :, None], those.T[:, None]
        shared += ((these[0] == those[0]) & (overlaps(these[2:], those[2:]) >= 0.5)).any(1).tolist()
    return float(np.mean(shared)) if shared else 1.0


def box_error(outputs: np.ndarray, exact: np.ndarray) -> float:
    """On each image's likeliest anchors: how far the boxes' IoU falls short of one, plus how far the scores differ."""
    likeliest = np.argsort(-np.maximum(outputs[:, 4:], exact[:, 4:]).max(1))[:, None, :_TELLING_ANCHORS]
    these, those = (np.take_along_axis(x, likeliest, 2).swapaxes(0, 1) for x in (outputs, exact))
    # A sigmoid, in the form that cannot overflow.
    scores_apart = np.abs(np.tanh(these[4:] / 2) - np.tanh(those[4:] / 2)).max(0) / 2
    return float(np.mean(1 - overlaps(these[:4], those[:4]) + scores_apart))


def _in_pixels(corners: np.ndarray, size: np.ndarray) -> list[list[float]]:
    return (np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]) * np.tile(size, 2)).tolist()


def _mean(precisions: np.ndarray) -> float | None:
    """COCO marks what has no true box with -1."""
    return round(float(precisions[precisions >= 0].mean()), 6) if (precisions >= 0).any() else None


class Evaluation:
    """Of the `detections` in the images at `indices`."""

    def __init__(self, data: Dataset, indices: np.ndarray, found: np.ndarray) -> None:
        boxes, self._classes, self._indices = data.boxes, len(data.info.classes), indices
        images, truths, results = (list[dict[str, Any]]() for _ in range(3))
        for number, (index, rows) in enumerate(zip(indices, found, strict=True), 1):
            own, size, rows = boxes.of(index), boxes.sizes[index], rows[rows[:, 1] > 0]
            images.append({"id": number, "width": int(size[0]), "height": int(size[1])})
            for box, label, crowd in zip(_in_pixels(own.corners, size), own.labels, own.crowd, strict=True):
                entry = {"image_id": number, "category_id": int(label) + 1, "bbox": box, "iscrowd": int(crowd)}
                truths.append({**entry, "id": len(truths) + 1, "area": box[2] * box[3]})
            for box, (label, score) in zip(_in_pixels(rows[:, 2:], size), rows[:, :2].tolist(), strict=True):
                results.append({"image_id": number, "category_id": int(label) + 1, "bbox": box, "score": score})
        categories = [{"id": number, "name": str(number)} for number in range(1, self._classes + 1)]
        self._truth = COCO({"images": images, "annotations": truths, "categories": categories})
        # COCO counts 100 boxes a class, which would cap the recall in fuller images than it has.
        self._found, self._most = self._truth.loadRes(results), max(_COCO_MOST, found.shape[1])
        coco = self._matched(by_size=True)
        coco.accumulate()
        # [IoU, recall, class, size]
        self._precisions = np.asarray(coco.eval["precision"])[..., 0]

    def _matched(self, by_size: bool) -> Any:
        coco = COCOeval(self._truth, self._found, "bbox")
        coco.params.maxDets = [self._most]
        if not by_size:
            coco.params.areaRng, coco.params.areaRngLbl = coco.params.areaRng[:1], ["all"]
        coco.evaluate()
        return coco

    @property
    def value(self) -> float:
        return _mean(self._precisions[..., 0]) or 0.0

    @cached_property
    def _matches(self) -> list[tuple[np.ndarray, ...]]:
        """For each class: each image's count of true boxes, then each detection's image, score, hits and misses.

        The detections are in order of score, and the hits and misses have a row for each IoU.
        """
        by_class: dict[int, list[dict]] = {}
        for entry in filter(None, self._matched(by_size=False).evalImgs):
            by_class.setdefault(entry["category_id"], []).append(entry)
        matches: list[tuple[np.ndarray, ...]] = []
        for entries in by_class.values():
            counts = np.zeros(len(self._indices), np.float32)
            for entry in entries:
                counts[entry["image_id"] - 1] = entry["gtIgnore"].count(False)
            images = np.concatenate([np.full(len(entry["dtScores"]), entry["image_id"] - 1) for entry in entries])
            scores = np.concatenate([entry["dtScores"] for entry in entries])
            matched, ignored = (
                np.hstack([np.array(entry[key], bool).reshape(len(self._precisions), -1) for entry in entries])
                for key in ("dtMatches", "dtIgnore")
            )
            order = np.argsort(-scores, kind="stable")
            hits, misses = matched & ~ignored, ~matched & ~ignored
            matches.append((counts, images[order], scores[order], hits[:, order], misses[:, order]))
        return matches

    def resampled(self) -> np.ndarray:
        """The mAP on sets of images drawn with replacement. Any two detectors get the same sets."""
        count = len(self._indices)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        times = np.vstack([np.ones(count), draws]).astype(np.float32)
        # A few sets at a time, as a large split has a million detections.
        means = np.concatenate(list(map(self._weighted, np.array_split(times, 1 + count // 200))))
        return self.value + means[1:] - means[0]

    def _weighted(self, times: np.ndarray) -> np.ndarray:
        """The mAP for each row of `times`, which says how often each image counts."""
        sums, classes = np.zeros(len(times)), np.zeros(len(times))
        for counts, images, _, hits, misses in self._matches:
            weights, truths = times[:, images], times @ counts
            classes += truths > 0
            for hit, miss in zip(hits[_RESAMPLED_IOUS], misses[_RESAMPLED_IOUS], strict=True):
                right = weights[:, hit]
                seen = np.cumsum(weights * (hit | miss), 1)[:, hit]
                best = np.maximum.accumulate((np.cumsum(right, 1) / seen.clip(min=1))[:, ::-1], axis=1)[:, ::-1]
                sums += (best * right).sum(1) / truths.clip(min=1)
        return sums / classes.clip(min=1) / len(self._precisions[_RESAMPLED_IOUS])

    def _best_score(self) -> float:
        """Where F1 at IoU 0.5 peaks."""
        truths = sum(counts.sum() for counts, *_ in self._matches)
        scores, hits, misses = np.hstack([[s, hit[0], miss[0]] for _, _, s, hit, miss in self._matches])
        if not hits.any():
            return 0.5
        order = np.argsort(-scores)
        f1 = hits[order].cumsum() / (truths + (hits + misses)[order].cumsum())
        return float(np.floor(scores[order[f1.argmax()]] * 100) / 100)

    def summary(self) -> AveragePrecision:
        every, by_size = self._precisions[..., 0], np.moveaxis(self._precisions[..., 1:], -1, 0)
        margin = 1.96 * float(self.resampled().std())
        return AveragePrecision(
            value=self.value,
            interval=(round(max(0, self.value - margin), 6), round(min(1, self.value + margin), 6)),
            ap50=_mean(every[0]) or 0,
            ap75=_mean(every[5]) or 0,
            **dict(zip(("small", "medium", "large"), map(_mean, by_size), strict=True)),
            by_class=tuple(_mean(every[..., label]) for label in range(self._classes)),
            ap50_by_class=tuple(_mean(every[0, :, label]) for label in range(self._classes)),
            best_score=self._best_score(),
        )
