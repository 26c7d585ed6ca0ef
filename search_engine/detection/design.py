"""A detector for a dataset, on any backbone."""

from math import log2, prod, sqrt
from typing import Literal

from search_engine.architecture.spec import Anchor, Architecture, Detector
from search_engine.datasets.dataset import BoxSummary, DatasetInfo

Anchors = Literal["fitted", "paper"]
# An anchor goes on the feature map on which it spans nearest to this many cells.
_CELLS = 2.5
# Finer maps than this have too many cells, and too few layers before them.
_FINEST_STRIDE = 8
# An object of more cells than this is past what the last map's heads can see, so it gets a coarser map.
_MOST_CELLS = 8
_EXTRA_WIDTH = 128
_SIDES, _USUAL_SIDE, _STEP = (64, 96, 128, 160, 192, 224, 256, 288, 320, 384, 448, 512), 256, 16


def _fitted(backbone: Architecture, boxes: BoxSummary) -> Detector:
    scales = backbone.scales
    finest = min(_FINEST_STRIDE, scales[-1])
    maps: dict[int, list[Anchor]] = {}
    for shape in boxes.shapes:
        side = sqrt(prod(shape) * prod(backbone.resolution))
        stride = max(finest, min(scales[-1], 2 ** round(log2(side / _CELLS))))
        while side / stride > _MOST_CELLS:
            stride *= 2
        maps.setdefault(round(log2(stride / scales[-1])), []).append(shape)
    # The backbone's last layers must serve something.
    if max(maps) < 0:
        maps[0] = [boxes.shapes[-1]]
    anchors = [maps.get(level, []) for level in range(min(maps), max(maps) + 1)]
    return Detector.parse({"extra_widths": [_EXTRA_WIDTH] * max(maps), "anchors": anchors})


def _paper(backbone: Architecture) -> Detector:
    paper = Detector()
    return paper.replace(anchors=paper.anchors[-len(backbone.scales) - len(paper.extra_widths) :])


def fit_to_data(network: Architecture, data: DatasetInfo, anchors: Anchors = "fitted") -> Architecture:
    """With the end that the data calls for: a classifier, or SSDLite. A detector keeps the maps and anchors it has."""
    detector = None
    if boxes := data.boxes:
        detector = network.detector or (_paper(network) if anchors == "paper" else _fitted(network, boxes))
        detector = detector.replace(most_boxes=min(1000, max(detector.most_boxes, 2 * boxes.most)))
    if (network.classes, network.detector) == (len(data.classes), detector):
        return network
    return network.replace(classes=len(data.classes), detector=detector)


def input_sizes(data: DatasetInfo) -> tuple[tuple[int, int], ...]:
    """Heights and widths for a detector: shaped like the images, and no larger. The usual one is first.

    There are none for classification, nor for images so small that the spaces' own sizes suit them.
    """
    stretch = min(2, max(0.5, sqrt(data.resolution[0] / data.resolution[1])))
    sides = [side for side in _SIDES if data.boxes and side <= 1.1 * sqrt(prod(data.resolution))]
    sides.sort(key=lambda side: abs(side - _USUAL_SIDE))
    sizes = ((_STEP * round(side * stretch / _STEP), _STEP * round(side / stretch / _STEP)) for side in sides)
    return tuple(dict.fromkeys(sizes))


def usual_input(data: DatasetInfo, network: Architecture) -> tuple[int, int]:
    """A classifier's input is mostly too small to detect in. Any other stays as it is."""
    return network.resolution if network.detector else next(iter(input_sizes(data)), network.resolution)
