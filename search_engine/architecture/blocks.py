"""Blocks. Each is one function that emits a layer's main branch; the skip is added around it."""

from collections.abc import Callable
from dataclasses import dataclass

from search_engine.architecture.graph import GraphBuilder, Layer
from search_engine.architecture.spec import Stage, round8

Branch = Callable[[GraphBuilder, str, Layer, Stage], Layer]


@dataclass(frozen=True)
class Block:
    branch: Branch
    title: str
    # The expansions that make sense for it, the usual one first; empty where it has no inner width.
    expansions: tuple[float, ...] = ()
    activates_after_skip: bool = False

    def label(self, stage: Stage) -> str:
        expansion = f"{stage.expansion:.3g}" if self.expansions else ""
        return f"{self.title}{expansion} {stage.kernel}×{stage.kernel}" + (" SE" if stage.se_ratio else "")


def _squeeze_excite(graph: GraphBuilder, name: str, x: Layer, stage: Stage, layer_input: Layer) -> Layer:
    if not stage.se_ratio:
        return x
    if stage.se_style == "mobilenet-v3":
        hidden, inner, gate = round8(x.shape.channels * stage.se_ratio), "relu", "hard_sigmoid"
    else:
        hidden, inner, gate = max(1, int(layer_input.shape.channels * stage.se_ratio)), stage.activation, "sigmoid"
    scale = graph.global_pool(f"{name}/se_pool", x)
    scale = graph.activation(graph.conv(f"{name}/se_reduce", scale, hidden, bias=True), inner)
    scale = graph.activation(graph.conv(f"{name}/se_expand", scale, x.shape.channels, bias=True), gate)
    return graph.emit(f"{name}/se", "multiply", x, scale)


def _conv(graph: GraphBuilder, name: str, x: Layer, stage: Stage) -> Layer:
    y = graph.conv_norm(f"{name}/conv", x, stage.width, stage.activation, stage.kernel, stage.stride)
    return _squeeze_excite(graph, name, y, stage, x)


def _mbconv(graph: GraphBuilder, name: str, x: Layer, stage: Stage) -> Layer:
    y = x
    if stage.expansion != 1:
        y = graph.conv_norm(f"{name}/expand", x, round8(x.shape.channels * stage.expansion), stage.activation)
    y = graph.depthwise(f"{name}/depthwise", y, stage.activation, stage.kernel, stage.stride)
    y = _squeeze_excite(graph, name, y, stage, x)
    return graph.conv_norm(f"{name}/project", y, stage.width, None)


def _separable(graph: GraphBuilder, name: str, x: Layer, stage: Stage) -> Layer:
    y = _mbconv(graph, name, x, stage.model_copy(update={"expansion": 1}))
    return graph.activation(y, stage.activation)


def _xx(graph: GraphBuilder, name: str, x: Layer, stage: Stage) -> Layer:
    y = graph.conv_norm(f"{name}/conv1", x, stage.width, stage.activation, stage.kernel, stage.stride)
    y = graph.conv_norm(f"{name}/conv2", y, stage.width, None, stage.kernel)
    return _squeeze_excite(graph, name, y, stage, x)


def _bottleneck(graph: GraphBuilder, name: str, x: Layer, stage: Stage) -> Layer:
    inner = max(1, round(stage.width * stage.expansion))
    y = graph.conv_norm(f"{name}/conv1", x, inner, stage.activation)
    y = graph.conv_norm(f"{name}/conv2", y, inner, stage.activation, stage.kernel, stage.stride)
    y = _squeeze_excite(graph, name, y, stage, x)
    return graph.conv_norm(f"{name}/conv3", y, stage.width, None)


def _depthwise_bottleneck(graph: GraphBuilder, name: str, x: Layer, stage: Stage) -> Layer:
    # Unlike MBConv's, its inner width follows the output.
    y = graph.conv_norm(f"{name}/expand", x, max(1, round(stage.width * stage.expansion)), stage.activation)
    y = graph.depthwise(f"{name}/depthwise", y, stage.activation, stage.kernel, stage.stride)
    y = _squeeze_excite(graph, name, y, stage, x)
    return graph.conv_norm(f"{name}/project", y, stage.width, None)


BLOCKS = {
    "conv": Block(_conv, "Conv"),
    "separable": Block(_separable, "Separable"),
    "mbconv": Block(_mbconv, "MBConv", expansions=(6, 1, 2, 3, 4)),
    "xx": Block(_xx, "XX", activates_after_skip=True),
    "bl": Block(_bottleneck, "BL", expansions=(0.25, 0.5), activates_after_skip=True),
    "dw": Block(_depthwise_bottleneck, "DW", expansions=(3, 6, 9), activates_after_skip=True),
}


def _shortcut(graph: GraphBuilder, name: str, x: Layer, stage: Stage) -> Layer | None:
    same_width = x.shape.channels == stage.width
    if stage.skip in ("identity", "projection") and same_width and stage.stride == 1:
        return x
    if stage.skip == "projection":
        return graph.conv_norm(f"{name}/shortcut", x, stage.width, None, stride=stage.stride)
    if stage.skip == "pooling" and same_width:
        return graph.pool(f"{name}/shortcut_pool", "avg_pool", x, stage.stride)
    return None


def emit_layer(graph: GraphBuilder, name: str, x: Layer, stage: Stage, depth: float) -> Layer:
    """One layer of a stage. `depth`, from 0 to 1, scales a recipe's stochastic depth."""
    block = BLOCKS[stage.block]
    y = block.branch(graph, name, x, stage)
    if shortcut := _shortcut(graph, name, x, stage):
        y = graph.emit(f"{name}/drop", "drop_path", y, rate=depth)
        y = graph.emit(f"{name}/add", "add", y, shortcut)
    return graph.activation(y, stage.activation) if block.activates_after_skip else y
