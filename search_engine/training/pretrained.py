"""Fine-tuning a network cut from a pretrained preset: where it starts, and what stays as it was."""

from functools import lru_cache

import numpy as np

from search_engine.architecture.graph import NORM_EPSILON, Graph, Layer
from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Architecture
from search_engine.backends.timm_weights import pretrained_weights
from search_engine.backends.torch_module import GraphModule
from search_engine.backends.weights import Weights

# Layers down to this fraction of the resolution see edges and textures, which suit any photo, and cost most to train.
FROZEN_TO_STRIDE = 8
# A detector finds small objects at that stride, so its layers there must learn.
FROZEN_TO_STRIDE_IN_DETECTORS = 4
_HEAD = "head/conv"


@lru_cache(maxsize=4)
def _strongest_first(preset: str) -> Weights:
    """The same network with each inverted bottleneck's inner channels sorted, so that a narrower cut keeps the best."""
    weights = pretrained_weights(preset)
    for layer in [name.removesuffix("/expand.weight") for name in weights if name.endswith("/expand.weight")]:
        outgoing = (
            weights[f"{layer}/project.weight"] * _norm_gain(weights, f"{layer}/project/norm")[:, None, None, None]
        )
        strength = np.abs(weights[f"{layer}/depthwise/norm.weight"]) * np.linalg.norm(outgoing[..., 0, 0], axis=0)
        order = np.argsort(-strength, kind="stable")
        for name, value in weights.items():
            if name.startswith((f"{layer}/expand", f"{layer}/depthwise", f"{layer}/se_expand")):
                weights[name] = value[order]
            elif name in (f"{layer}/se_reduce.weight", f"{layer}/project.weight"):
                weights[name] = value[:, order]
    return weights


def _norm_gain(weights: Weights, norm: str) -> np.ndarray:
    return weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + NORM_EPSILON)


def starting_weights(preset: str, architecture: Architecture) -> Weights:
    weights = dict(_strongest_first(preset))
    if len(architecture.stages) < len(PRESETS[preset].stages):
        # The next stage's expansion was trained to widen just these features, so it becomes the head.
        expansion = f"stage{len(architecture.stages) + 1}/layer1/expand"
        head = {name.replace(expansion, _HEAD): value for name, value in weights.items() if name.startswith(expansion)}
        weights = {name: value for name, value in weights.items() if not name.startswith("head/")} | head
    # A classifier that starts at zero sends no noise back into the pretrained layers.
    last = build_graph(architecture).layers[-1].weight_shapes
    return weights | {name: np.zeros(shape, np.float32) for name, shape in last.items()}


def _is_intact(layer: Layer, original: Graph) -> bool:
    before = original.by_name.get(layer.name)
    return before is not None and (before.inputs, before.weight_shapes) == (layer.inputs, layer.weight_shapes)


def keep_what_is_intact(module: GraphModule, preset: str) -> set[str]:
    """Freeze the early layers, the depthwise kernels and the norms' statistics, except where a cut changed them.

    Gives the names of the fixed norms and their convolutions.
    """
    fixed: set[str] = set()
    graph, original, early = module.graph, build_graph(PRESETS[preset]), True
    least_height = graph.input.shape.strided(
        FROZEN_TO_STRIDE_IN_DETECTORS if graph.anchors else FROZEN_TO_STRIDE
    ).height
    for layer in graph.layers[1:]:
        early = early and _is_intact(layer, original) and not (layer.stride > 1 and layer.shape.height < least_height)
        conv = graph.by_name[layer.inputs[0]] if layer.op == "norm" else layer
        if layer.op == "norm" and _is_intact(conv, original):
            module.fix_norm(layer.name)
            fixed |= {layer.name, conv.name}
        # A depthwise kernel's gradient is the slowest part of a step, and its folded norm would need that too.
        if early or (conv.groups > 1 and _is_intact(conv, original)):
            module.get_submodule(layer.name).requires_grad_(False)
    return fixed
