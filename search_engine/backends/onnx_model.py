"""The layer graph as an ONNX model, written directly: no torch and no tracing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from search_engine.architecture.graph import Graph, Layer
from search_engine.architecture.ssdlite import SIZE_STEP, Decoding
from search_engine.backends.quantisation import CLIPPING, SIGMOID_INPUT_GRID, Grid, Quantisation, gate_grid
from search_engine.backends.weights import Weights, for_inference, halved

# Old enough for the runtimes found on edge devices, new enough for HardSwish and per-channel quantisation.
OPSET, IR_VERSION = 17, 8

_PLAIN_OPS = {"add": "Add", "multiply": "Mul", "global_pool": "GlobalAveragePool"}
_PLAIN_ACTIVATIONS = {"relu": "Relu", "sigmoid": "Sigmoid", "hard_swish": "HardSwish"}
# On x86 without VNNI, ONNX Runtime sums pairs of products in 16 bits, which larger weights would overflow.
_LARGEST_DENSE_WEIGHT = 64


class _Writer:
    """Writes floats. The tensor with a layer's output has the layer's name."""

    def __init__(self, graph: Graph, weights: Weights, half: bool = False) -> None:
        self.graph, self.weights, self.half = graph, weights, half
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, op: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [output], name=output, **attributes))
        return output

    def constant(self, name: str, value: Any, dtype: Any = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def stored(self, name: str) -> str:
        if self.half and (values := halved(self.weights[name])).dtype == np.float16:
            return self.node("Cast", [self.constant(f"{name}.half", values, np.float16)], name, to=TensorProto.FLOAT)
        return self.constant(name, self.weights[name])

    def write(self, layer: Layer) -> None:
        self.compute(layer, [*layer.inputs, *map(self.stored, layer.weight_shapes)], layer.name)

    def compute(self, layer: Layer, inputs: list[str], name: str) -> str:
        window = {"kernel_shape": [layer.kernel] * 2, "strides": [layer.stride] * 2, "pads": [layer.kernel // 2] * 4}
        match layer.op:
            case "normalize":
                mean, std = (np.reshape(values, (1, -1, 1, 1)) for values in (self.graph.mean, self.graph.std))
                centred = self.node("Sub", [*inputs, self.constant(f"{name}.mean", mean)], f"{name}/centre")
                return self.node("Mul", [centred, self.constant(f"{name}.scale", 1 / std)], name)
            case "conv":
                return self.node("Conv", inputs, name, group=layer.groups, **window)
            case "linear":
                return self.node("Gemm", [self.flatten(layer, inputs[0]), *inputs[1:]], name, transB=1)
            case "avg_pool":
                return self.node("AveragePool", inputs, name, count_include_pad=1, **window)
            case "max_pool":
                return self.node("MaxPool", inputs, name, **window)
            case "activation":
                return self.activation(layer.function, inputs[0], name)
            case "decode":
                return self.decode(layer, inputs, name)
        return self.node(_PLAIN_OPS[layer.op], inputs, name)

    def decode(self, layer: Layer, heads: list[str], name: str) -> str:
        def step(op: str, part: str, *inputs: str, **attributes: Any) -> str:
            return self.node(op, list(inputs), f"{name}/{part}", **attributes)

        def joined(part: str, maps: list[str], values: int) -> str:
            shape = self.constant(f"{name}.{part}_shape", [0, values, -1], np.int64)
            return step(
                "Concat", part, *(step("Reshape", f"{part}{at}", x, shape) for at, x in enumerate(maps)), axis=2
            )

        known = {part: self.constant(f"{name}.{part}", x) for part, x in Decoding.of(self.graph)._asdict().items()}
        offsets, sizes = split = [f"{name}/offsets", f"{name}/sizes"]
        boxes = joined("boxes", heads[: len(heads) // 2], 4)
        self.nodes.append(helper.make_node("Split", [boxes], split, name=f"{name}/split", axis=1))
        centres = step("Add", "centres", step("Mul", "shifts", offsets, known["steps"]), known["centres"])
        growth = step("Exp", "growth", step("Mul", "logs", sizes, self.constant(f"{name}.size_step", SIZE_STEP)))
        halves = step("Mul", "halves", growth, known["halves"])
        corners = step("Sub", "near", centres, halves), step("Add", "far", centres, halves)
        logits = joined("logits", heads[len(heads) // 2 :], layer.shape.channels - 4)
        return self.node("Concat", [*corners, logits], name, axis=1)

    def flatten(self, layer: Layer, x: str) -> str:
        return self.node("Flatten", [x], f"{layer.name}/flat")

    def activation(self, function: str, x: str, name: str) -> str:
        match function:
            case "relu6":
                return self.node("Clip", [x, self.constant(f"{name}.min", 0), self.constant(f"{name}.max", 6)], name)
            case "swish":
                return self.node("Mul", [x, self.node("Sigmoid", [x], f"{name}/gate")], name)
            case "hard_sigmoid":
                return self.node("HardSigmoid", [x], name, alpha=1 / 6, beta=0.5)
        return self.node(_PLAIN_ACTIVATIONS[function], [x], name)


class _Int8Writer(_Writer):
    """Writes the QDQ form: float operators between rounding steps, which a runtime joins into int8 kernels."""

    def __init__(self, graph: Graph, weights: Weights, quantisation: Quantisation) -> None:
        super().__init__(graph, weights)
        self.quantisation = quantisation
        self.grids: dict[Grid, list[str]] = {}
        # Where a layer's output is found, on its grid and as floats. Each is made when it is first read.
        self.rounded: dict[str, str] = {}
        self.floats = {graph.input.name: graph.input.name}

    def grid(self, grid: Grid) -> list[str]:
        if grid not in self.grids:
            name = f"grid{len(self.grids)}"
            self.grids[grid] = [
                self.constant(f"{name}.scale", grid.scale),
                self.constant(f"{name}.zero", grid.zero, np.uint8),
            ]
        return self.grids[grid]

    def round(self, x: str, grid: Grid, name: str, read_as: Grid | None = None) -> str:
        steps = self.node("QuantizeLinear", [x, *self.grid(grid)], f"{name}/steps")
        return self.node("DequantizeLinear", [steps, *self.grid(read_as or grid)], name)

    def read_rounded(self, name: str) -> str:
        if name not in self.rounded:
            self.rounded[name] = self.round(self.floats[name], self.quantisation.grids[name], f"{name}/rounded")
        return self.rounded[name]

    def read_float(self, name: str) -> str:
        if name not in self.floats:
            # A sum of one term is a copy. Without it, ONNX Runtime quantises a float layer between two int8 ones.
            self.floats[name] = self.node("Sum", [self.rounded[name]], f"{name}/float")
        return self.floats[name]

    def stored_int8(self, layer: Layer) -> list[str]:
        if not layer.weight_shapes:
            return []
        held = self.quantisation.weights(layer, self.weights, 127 if layer.groups > 1 else _LARGEST_DENSE_WEIGHT)
        for name, steps, scales in zip(layer.weight_shapes, held[::2], held[1::2], strict=True):
            parts = [self.constant(f"{name}.steps", steps, steps.dtype), self.constant(f"{name}.scale", scales)]
            parts.append(self.constant(f"{name}.zero", np.zeros(len(scales)), steps.dtype))
            self.node("DequantizeLinear", parts, name, axis=0)
        return list(layer.weight_shapes)

    def write(self, layer: Layer) -> None:
        name = layer.name
        if not self.quantisation.covers(layer):
            inputs = [*map(self.read_float, layer.inputs), *map(self.stored, layer.weight_shapes)]
            self.floats[name] = self.compute(layer, inputs, name)
            return
        inputs, grid = [*map(self.read_rounded, layer.inputs), *self.stored_int8(layer)], self.quantisation.grids[name]
        if layer.function in CLIPPING:
            self.rounded[name] = inputs[0]
        elif layer.function.endswith("sigmoid"):
            self.rounded[name] = self.gate(layer, inputs[0], name)
        elif layer.function.endswith("swish"):
            gate = self.gate(layer, inputs[0], f"{name}/gate")
            self.rounded[name] = self.round(self.node("Mul", [inputs[0], gate], f"{name}/exact"), grid, name)
        else:
            self.rounded[name] = self.round(self.compute(layer, inputs, f"{name}/exact"), grid, name)

    def gate(self, layer: Layer, x: str, name: str) -> str:
        grid = gate_grid(layer.function)
        if layer.function != "sigmoid":
            steps = self.constant(f"{name}.steps", self.quantisation.gate_factors(layer)[:, None, None], np.uint8)
            factors = self.node("DequantizeLinear", [steps, *self.grid(Grid(1 / 255))], f"{name}.factors")
            x = self.node("Mul", [x, factors], f"{name}/lowered")
            if layer.function.startswith("hard"):
                # HardSigmoid has no int8 kernel. It is its input on a grid from -3 to 3, read as one from 0 to 1.
                return self.round(x, Grid(6 / 256, 128), name, read_as=grid)
            x = self.round(x, SIGMOID_INPUT_GRID, f"{name}/input")
        return self.round(self.node("Sigmoid", [x], f"{name}/exact"), grid, name)

    def flatten(self, layer: Layer, x: str) -> str:
        flat = super().flatten(layer, x)
        if not self.quantisation.covers(layer):
            return flat
        return self.round(flat, self.quantisation.grids[layer.inputs[0]], f"{flat}/rounded")


def to_onnx(
    graph: Graph,
    weights: Weights,
    half: bool = False,
    quantisation: Quantisation | None = None,
    taps: Sequence[str] = (),
) -> bytes:
    """Takes `image`, float32 pixel values from 0 to 255 as [batch, channels, height, width].

    `half` stores the weights as float16. `taps` are layers whose outputs are given too.
    """
    graph, weights = for_inference(graph, weights)
    writer = _Int8Writer(graph, weights, quantisation) if quantisation else _Writer(graph, weights, half)
    for layer in graph.layers[1:]:
        writer.write(layer)

    def described(layer: Layer) -> onnx.ValueInfoProto:
        shape = layer.shape[: {"linear": 1, "decode": 2}.get(layer.op)]
        return helper.make_tensor_value_info(layer.name, TensorProto.FLOAT, ["batch", *shape])

    outputs = [described(graph.by_name[name]) for name in dict.fromkeys([*graph.outputs, *taps])]
    return helper.make_model(
        helper.make_graph(writer.nodes, "archscout", [described(graph.input)], outputs, writer.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="archscout",
    ).SerializeToString()
