"""From a spec to its layer graph."""

from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from search_engine.architecture.blocks import BLOCKS, emit_layer
from search_engine.architecture.cost import count
from search_engine.architecture.graph import Graph, GraphBuilder, Layer, Shape
from search_engine.architecture.spec import Architecture, Head
from search_engine.architecture.ssdlite import emit_ssdlite

# ImageNet's statistics, which pretrained weights expect. Being the same for all data, they let searches on different
# datasets share a network's measurements.
_MEAN = {3: (123.675, 116.28, 103.53), 1: (114.5,)}
_STD = {3: (58.395, 57.12, 57.375), 1: (57.6,)}


def _backbone(graph: GraphBuilder, architecture: Architecture) -> Layer:
    stem = architecture.stem
    x = graph.emit("normalize", "normalize", graph.layers[0])
    x = graph.conv_norm("stem", x, stem.width, stem.activation, stem.kernel, stem.stride)
    if stem.max_pool:
        x = graph.pool("stem/pool", "max_pool", x, stride=2)
    total, done = sum(stage.layers for stage in architecture.stages), 0
    for number, stage in enumerate(architecture.stages, 1):
        for index in range(stage.layers):
            x = emit_layer(graph, f"stage{number}/layer{index + 1}", x, stage.layer(index), done / total)
            done += 1
    return x


def _classifier(graph: GraphBuilder, x: Layer, head: Head, classes: int) -> Layer:
    x = graph.global_pool("head/pool", x)
    if head.hidden:
        x = graph.activation(graph.conv("head/hidden", x, head.hidden, bias=True), head.activation)
    if head.dropout:
        x = graph.emit("head/dropout", "dropout", x, rate=head.dropout)
    return graph.emit("logits", "linear", x, shape=Shape(classes), bias=True)


@lru_cache(maxsize=256)
def build_graph(architecture: Architecture) -> Graph:
    channels, head, classes = architecture.channels, architecture.head, architecture.classes
    graph = GraphBuilder(Shape(channels, *architecture.resolution))
    x = _backbone(graph, architecture)
    if head.width:
        x = graph.conv_norm("head/conv", x, head.width, head.activation)
    if detector := architecture.detector:
        x, anchors = emit_ssdlite(graph, detector, classes), tuple(filter(None, detector.anchors))
    else:
        x, anchors = _classifier(graph, x, head, classes), ()
    if architecture.normalization == "symmetric":
        return Graph(tuple(graph.layers), (x.name,), (127.5,) * channels, (127.5,) * channels, anchors)
    return Graph(tuple(graph.layers), (x.name,), _MEAN[channels], _STD[channels], anchors)


def latency_covers(architecture: Architecture) -> str:
    """What a model file does, and so what its latency is of."""
    if architecture.detector:
        return "the backbone, the heads and box decoding, but not resizing or non-maximum suppression"
    return "the whole network, but not resizing"


def describe(architecture: Architecture) -> list[str]:
    """A short line for each stage."""
    return [
        f"{BLOCKS[stage.block].label(stage)}, {stage.width} wide" + (f" ×{stage.layers}" if stage.layers > 1 else "")
        for stage in architecture.stages
    ]


class Part(NamedTuple):
    name: str
    design: str
    layers: int
    skip: str
    shape: Shape
    params: int
    macs: int


def outline(architecture: Architecture) -> list[Part]:
    """The stem, each stage and the head, with its output's shape and its cost."""
    stem, head = architecture.stem, architecture.head
    graph = build_graph(architecture)
    head_steps = [head.width and f"Conv 1×1 to {head.width}"]
    if maps := len(graph.anchors):
        head_steps.append(f"SSDLite on {maps} map{'s' * (maps > 1)}")
    else:
        head_steps += ["mean", head.hidden and f"linear to {head.hidden}", "linear"]
    designs = [
        ("Stem", f"Conv {stem.kernel}×{stem.kernel}" + ", max pool" * stem.max_pool, 1, ""),
        *((f"Stage {at}", BLOCKS[s.block].label(s), s.layers, s.skip) for at, s in enumerate(architecture.stages, 1)),
        ("Head", ", ".join(step for step in head_steps if step), 1, ""),
    ]
    groups = groupby(graph.layers[2:], lambda x: x.name.startswith(("stem", "stage")) and x.name.split("/")[0])
    parts = []
    for (name, design, repeats, skip), (_, group) in zip(designs, groups, strict=True):
        layers = list(group)
        used = skip if any(layer.op == "add" for layer in layers) else ""
        parts.append(Part(name, design, repeats, used, layers[-1].shape, *count(layers)))
    return parts


class LayerRow(NamedTuple):
    """`network_so_far` ends just after this layer, with the least head that a network can have."""

    name: str
    design: str
    shape: Shape
    params: int
    macs: int
    network_so_far: Architecture


def layer_rows(architecture: Architecture) -> list[LayerRow]:
    """Each layer of each stage, and the head. The first includes the stem."""
    remaining = list(build_graph(architecture).layers)
    rows: list[LayerRow] = []
    for number, stage in enumerate(architecture.stages, 1):
        for index in range(stage.layers):
            own = f"stage{number}/layer{index + 1}/"
            end = 1 + max(at for at, layer in enumerate(remaining) if layer.name.startswith(own))
            layers, remaining = remaining[:end], remaining[end:]
            stages = (*architecture.stages[: number - 1], stage.replace(layers=index + 1))
            so_far = architecture.replace(stages=stages, head=Head(), classes=2, detector=None)
            name = ("" if rows else "Stem and ") + f"{number}.{index + 1}"
            rows.append(
                LayerRow(name, BLOCKS[stage.block].label(stage.layer(index)), layers[-1].shape, *count(layers), so_far)
            )
    head = outline(architecture)[-1]
    return [*rows, LayerRow(head.name, head.design, head.shape, head.params, head.macs, architecture)]
