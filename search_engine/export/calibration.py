"""What values each channel takes, and how to even the channels out so that one grid suits them all."""

from collections import defaultdict

import numpy as np
import onnxruntime

from search_engine.agent.quiet import working
from search_engine.architecture.graph import Graph, Layer
from search_engine.backends.onnx_model import to_onnx
from search_engine.backends.quantisation import INPUT_LIMITS, Quantisation, block_of, choose_grids
from search_engine.backends.weights import Weights

# For each layer, [3, channels]: the least, the greatest and the mean of its output.
Statistics = dict[str, np.ndarray]

_MOST_HEADROOM = 2
_MOST_GAIN = 64
# How far a channel is raised, by ratio. The rest is room for unseen images, and spares the weights that read it.
_EVENNESS = 0.75


def observe(graph: Graph, weights: Weights, images: np.ndarray) -> Statistics:
    """`graph` and `weights` are those for inference, here and below."""
    names = [layer.name for layer in graph.layers[1:]]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # With every layer an output, there is nothing to fuse.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(to_onnx(graph, weights, taps=names), options, ["CPUExecutionProvider"])
    seen = defaultdict(list)
    for image in images.transpose(0, 3, 1, 2):
        with working():
            for name, output in zip(names, session.run(names, {"image": image[None].astype(np.float32)}), strict=True):
                # Channels last, because NumPy reduces many short rows slowly.
                values = output.reshape(output.shape[1], -1)
                values = values.T.copy() if len(values) > values.shape[1] else values.T
                seen[name].append((values.min(0), values.max(0), values.sum(0) / len(values)))
    found = {name: np.array(rows) for name, rows in seen.items()}
    return {name: np.stack([x[:, 0].min(0), x[:, 1].max(0), x[:, 2].mean(0)]) for name, x in found.items()}


def widened(statistics: Statistics, others: Statistics) -> Statistics:
    """With ranges that hold the others' too."""
    return {
        name: np.stack([np.minimum(least, others[name][0]), np.maximum(greatest, others[name][1]), mean])
        for name, (least, greatest, mean) in statistics.items()
    }


def with_headroom(statistics: Statistics) -> Statistics:
    """For those of synthetic images. Real objects drive a layer harder, and the more so the deeper it lies."""
    roomy = {}
    for at, (name, rows) in enumerate(statistics.items()):
        rows = rows[2] + (rows - rows[2]) * (1 + _MOST_HEADROOM * (at / len(statistics)) ** 2)
        roomy[name] = rows.clip(min=0) if statistics[name].min() >= 0 else rows
    return roomy


def _carried(layer: Layer, in_float: frozenset[str]) -> tuple[str, ...]:
    """The inputs in which a channel can be scaled, with no effect but to scale that channel of the output."""
    if layer.op == "multiply":
        return layer.inputs[:1]
    gated = layer.function.endswith("swish") and block_of(layer) not in in_float
    return layer.inputs if layer.op.endswith(("pool", "add")) or layer.function == "relu" or gated else ()


def _scalable_groups(graph: Graph, in_float: frozenset[str]) -> list[tuple[list[Layer], list[Layer]]]:
    """Layers that must be scaled together, each group with its readers. Weights lie on every way in and out."""
    carried = {layer.name: _carried(layer, in_float) for layer in graph.layers}
    group_of: dict[str, list[Layer]] = {}
    for layer in graph.layers:
        members = list(dict.fromkeys([*(other for name in carried[layer.name] for other in group_of[name]), layer]))
        group_of.update({member.name: members for member in members})
    groups = []
    for members in {id(members): members for members in group_of.values()}.values():
        names = {member.name for member in members}
        readers = [layer for layer in graph.layers if names & (set(layer.inputs) - set(carried[layer.name]))]
        if (
            all(x.op == "conv" or carried[x.name] for x in members)
            and readers
            and all(x.weight_shapes for x in readers)
        ):
            groups.append((members, readers))
    return groups


def _gain_steps(peaks: np.ndarray) -> np.ndarray:
    """255 over each channel's gain. These are whole numbers, so that a gate can undo the gain exactly."""
    shares = (peaks / max(peaks.max(), 1e-9)) ** _EVENNESS
    return np.ceil(255 * np.where(peaks > 0, shares, 1).clip(1 / _MOST_GAIN, 1)).astype(np.uint8)


def calibrate(
    graph: Graph, weights: Weights, statistics: Statistics, in_float: frozenset[str] = frozenset()
) -> tuple[Weights, Quantisation]:
    """Raise each quiet channel towards the loudest, lower the weights that read it by as much, and choose the grids."""
    weights, statistics, gate_steps = dict(weights), dict(statistics), {}
    for layer in graph.layers:
        if layer.function:
            statistics[layer.inputs[0]] = statistics[layer.inputs[0]].clip(*INPUT_LIMITS[layer.function])
    for members, readers in _scalable_groups(graph, in_float):
        steps = _gain_steps(np.max([np.abs(statistics[member.name]).max(0) for member in members], axis=0))
        gains = np.float32(255) / steps
        for member in members:
            statistics[member.name] = statistics[member.name] * gains
            weights.update({name: (weights[name].T * gains).T for name in member.weight_shapes})
            if member.function.endswith("swish"):
                gate_steps[member.name] = steps
        for reader in readers:
            weight = weights[name := f"{reader.name}.weight"]
            weights[name] = weight / gains.reshape(-1, *[1] * (weight.ndim - (1 if reader.groups > 1 else 2)))
    ranges = {name: (float(rows[0].min()), float(rows[1].max())) for name, rows in statistics.items()}
    grids = choose_grids(graph, {graph.input.name: (0, 255), **ranges})
    return weights, Quantisation(grids, {name: rows[2] for name, rows in statistics.items()}, gate_steps, in_float)
