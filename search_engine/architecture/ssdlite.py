"""SSDLite: heads for boxes and classes on a backbone's feature maps, and the anchors that their outputs refer to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from search_engine.architecture.graph import Graph, GraphBuilder, Layer, Shape
from search_engine.architecture.spec import Detector

OUTPUT = "detections"
# What one unit of a box head's output is worth: in anchor sides for the centre, and in log size.
_CENTRE_STEP, SIZE_STEP = 0.1, 0.2
_ACTIVATION = "relu6"


def is_ssdlite(name: str) -> bool:
    """Whether a layer or a tensor is the detector's own, and not the backbone's."""
    return name.startswith(("extra", "boxes", "classes"))


def _backbone_maps(layers: Sequence[Layer]) -> list[Layer]:
    """The last features at each scale. Where an inverted bottleneck leaves a scale, they are its expansion's."""
    by_name = {layer.name: layer for layer in layers}
    strided: dict[str, Layer] = {}
    for layer in layers:
        if layer.stride > 1 and layer.name != "stem":  # a shortcut strides too, after its branch
            strided.setdefault(layer.name.rpartition("/")[0], by_name[layer.inputs[0]])
    return [*strided.values(), layers[-1]]


def emit_ssdlite(graph: GraphBuilder, detector: Detector, classes: int) -> Layer:
    maps = _backbone_maps(graph.layers)
    for number, width in enumerate(detector.extra_widths, 1):
        x = graph.conv_norm(f"extra{number}/reduce", maps[-1], -(-width // 2), _ACTIVATION)
        x = graph.depthwise(f"extra{number}/depthwise", x, _ACTIVATION, kernel=3, stride=2)
        maps.append(graph.conv_norm(f"extra{number}/project", x, width, _ACTIVATION))
    heads: dict[str, list[Layer]] = {"boxes": [], "classes": []}
    total = 0
    for number, (x, anchors) in enumerate(zip(maps[-len(detector.anchors) :], detector.anchors, strict=True), 1):
        total += len(anchors) * x.shape.height * x.shape.width
        for part, values in (("boxes", 4), ("classes", classes)) if anchors else ():
            y = graph.depthwise(f"{part}{number}/depthwise", x, _ACTIVATION, kernel=3, stride=1)
            heads[part].append(graph.conv(f"{part}{number}/output", y, values * len(anchors), bias=True))
    return graph.emit(OUTPUT, "decode", *heads["boxes"], *heads["classes"], shape=Shape(4 + classes, total))


class Decoding(NamedTuple):
    """Each is [2, anchors]: x and y, as shares of the image. Anchors run by map, then shape, row and column.

    A box's centre is `centres + offset * steps`, and it reaches `halves * exp(size * SIZE_STEP)` to each side.
    """

    centres: np.ndarray
    steps: np.ndarray
    halves: np.ndarray

    @classmethod
    def of(cls, graph: Graph) -> "Decoding":
        boxes = []
        for name, anchors in zip(graph.by_name[OUTPUT].inputs, graph.anchors, strict=False):
            rows, columns = ((np.arange(side) + 0.5) / side for side in graph.by_name[name].shape[1:])
            for height, width in anchors:
                boxes.append(np.reshape(np.broadcast_arrays(columns, rows[:, None], width, height), (4, -1)))
        centres, sides = np.split(np.concatenate(boxes, axis=1, dtype=np.float32), 2)
        return cls(centres, sides * _CENTRE_STEP, sides / 2)
