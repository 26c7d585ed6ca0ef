"""The layer graph as a TFLite model: built-in operators only, and channels last throughout."""

from math import prod
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import ActivationFunctionType, Padding

from search_engine.architecture.graph import Graph, Layer, Shape
from search_engine.architecture.ssdlite import SIZE_STEP, Decoding
from search_engine.backends.quantisation import CLIPPING, SIGMOID_INPUT_GRID, Grid, Quantisation, gate_grid
from search_engine.backends.tflite_file import TfliteFile
from search_engine.backends.weights import Weights, for_inference, halved

# TFLite's steps run from -128, where a grid's run from 0.
_FIRST_STEP = -128


def _same_padding_fits(layer: Layer, source: Shape) -> bool:
    """Whether SAME puts as much before the first row and column as torch does. At stride 2 it may put less."""
    sides = zip(layer.shape[1:], source[1:], strict=True)
    return all(((out - 1) * layer.stride + layer.kernel - side) // 2 >= layer.kernel // 2 for out, side in sides)


class _Writer:
    def __init__(self, graph: Graph, weights: Weights, half: bool, quantisation: Quantisation | None) -> None:
        self.graph, self.weights, self.half, self.quantisation = graph, weights, half, quantisation
        self.file = TfliteFile()
        # These activations are an option of the operator before them.
        self.fused = {layer.inputs[0]: layer.function for layer in graph.layers if layer.function in CLIPPING}
        # The tensor with a layer's output, by the layer's name and whether it is int8.
        self.values = {(graph.input.name, False): self.tensor(graph.input.name, graph.input, None)}

    def tensor(self, name: str, like: Layer, grid: Grid | None, margin: int = 0) -> int:
        channels, height, width = like.shape
        ends = {"linear": [channels], "decode": [channels, height]}
        shape = [-1, *ends.get(like.op, [height + 2 * margin, width + 2 * margin, channels])]
        return (
            self.file.tensor(name, shape, grid.scale, grid.zero + _FIRST_STEP)
            if grid
            else self.file.tensor(name, shape)
        )

    def is_int8(self, layer: Layer) -> bool:
        return bool(self.quantisation and self.quantisation.covers(layer))

    def grid(self, name: str, int8: bool) -> Grid | None:
        return self.quantisation.grids[name] if self.quantisation and int8 else None

    def read(self, name: str, int8: bool) -> int:
        if (name, int8) not in self.values:
            label = name if name in self.graph.outputs else f"{name}/converted"
            converted = self.tensor(label, self.graph.by_name[name], self.grid(name, int8))
            op = "QUANTIZE" if int8 else "DEQUANTIZE"
            self.values[name, int8] = self.file.operator(op, [self.values[name, not int8]], converted)
        return self.values[name, int8]

    def number(self, name: str, value: Any) -> int:
        return self.file.constant(name, np.array(value, np.float32, ndmin=1))

    def steps(self, name: str, steps: Any, grid: Grid) -> int:
        values = (np.asarray(steps, int) + _FIRST_STEP).astype(np.int8)
        return self.file.constant(name, values, grid.scale, grid.zero + _FIRST_STEP)

    def stored(self, name: str, values: np.ndarray) -> int:
        if self.half and (small := halved(values)).dtype == np.float16:
            full = self.file.tensor(name, values.shape)
            return self.file.operator("DEQUANTIZE", [self.file.constant(f"{name}.half", small)], full)
        return self.file.constant(name, values.astype(np.float32, copy=False))

    def parameters(self, layer: Layer, order: tuple[int, ...]) -> list[int]:
        """The weight, with torch's axes in this order, and the bias."""
        weight, bias = layer.weight_shapes
        if not (self.quantisation and self.is_int8(layer)):
            return [self.stored(weight, self.weights[weight].transpose(order)), self.stored(bias, self.weights[bias])]
        held = self.quantisation.weights(layer, self.weights)
        return [
            self.file.constant(weight, held.weight.transpose(order), held.weight_scales, axis=order.index(0)),
            self.file.constant(bias, held.bias, held.bias_scales),
        ]

    def window(self, layer: Layer, x: int) -> tuple[int, dict[str, int]]:
        """The input, padded if TFLite's own padding would differ from torch's, and the options to go with it."""
        source, margin, int8 = self.graph.by_name[layer.inputs[0]], layer.kernel // 2, self.is_int8(layer)
        options = {"strideH": layer.stride, "strideW": layer.stride}
        # TFLite's mean leaves its own padding out of the count.
        if not margin or (_same_padding_fits(layer, source.shape) and layer.op != "avg_pool"):
            return x, {**options, "padding": Padding.SAME}
        name, grid = f"{layer.name}/pad", self.grid(source.name, int8)
        inputs = [x, self.file.constant(f"{name}.margins", np.array([[0, 0], *[[margin] * 2] * 2, [0, 0]], np.int32))]
        if layer.op == "max_pool" and source.function not in CLIPPING:  # zeros would win over negative values
            value = f"{name}.value"
            inputs.append(self.steps(value, [0], grid) if grid else self.number(value, np.finfo(np.float32).min))
        padded = self.file.operator(
            "PAD" if len(inputs) == 2 else "PADV2", inputs, self.tensor(name, source, grid, margin)
        )
        return padded, {**options, "padding": Padding.VALID}

    def write(self, layer: Layer) -> None:
        int8 = self.is_int8(layer)
        inputs = [self.read(name, int8) for name in layer.inputs]
        if layer.function in CLIPPING:
            self.values[layer.name, int8] = inputs[0]
        else:
            output = self.tensor(f"{layer.name}/steps" if int8 else layer.name, layer, self.grid(layer.name, int8))
            self.values[layer.name, int8] = self.compute(layer, inputs, output)

    def compute(self, layer: Layer, inputs: list[int], output: int) -> int:
        name, x, emit = layer.name, inputs[0], self.file.operator
        fused = {"fusedActivationFunction": getattr(ActivationFunctionType, self.fused.get(name, "none").upper())}
        match layer.op:
            case "normalize":
                centred = self.tensor(f"{name}/centre", layer, None)
                emit("SUB", [x, self.number(f"{name}.mean", self.graph.mean)], centred, "Sub")
                return emit("MUL", [centred, self.number(f"{name}.scale", 1 / np.array(self.graph.std))], output, "Mul")
            case "conv" if layer.groups > 1:
                x, window = self.window(layer, x)
                inputs = [x, *self.parameters(layer, (1, 2, 3, 0))]
                return emit(
                    "DEPTHWISE_CONV_2D", inputs, output, "DepthwiseConv2D", depthMultiplier=1, **window, **fused
                )
            case "conv":
                x, window = self.window(layer, x)
                return emit("CONV_2D", [x, *self.parameters(layer, (0, 2, 3, 1))], output, "Conv2D", **window, **fused)
            case "linear":
                return emit("FULLY_CONNECTED", [x, *self.parameters(layer, (0, 1))], output, "FullyConnected")
            case "avg_pool" | "max_pool":
                x, window = self.window(layer, x)
                op = "MAX_POOL_2D" if layer.op == "max_pool" else "AVERAGE_POOL_2D"
                return emit(op, [x], output, "Pool2D", filterHeight=layer.kernel, filterWidth=layer.kernel, **window)
            case "global_pool":
                axes = self.file.constant(f"{name}.axes", np.array([1, 2], np.int32))
                return emit("MEAN", [x, axes], output, "Reducer", keepDims=True)
            case "add":
                return emit("ADD", inputs, output, "Add", **fused)
            case "multiply":
                return emit("MUL", inputs, output, "Mul", **fused)
            case "activation":
                return self.activation(layer, x, output)
            case "decode":
                return self.decode(layer, inputs, output)
        raise ValueError(f"no TFLite operator for {layer.op}")

    def decode(self, layer: Layer, heads: list[int], output: int) -> int:
        name, file, anchors = layer.name, self.file, layer.shape.height

        def step(op: str, part: str, shape: list[int], *inputs: int, options: str = "", **settings: Any) -> int:
            return file.operator(op, inputs, file.tensor(f"{name}/{part}", [-1, *shape]), options, **settings)

        def pairs(op: str, part: str, *inputs: int) -> int:
            return step(op, part, [2, anchors], *inputs, options=op.title())

        def whole(part: str, *values: int) -> int:
            return file.constant(f"{name}.{part}", np.array(values, np.int32))

        def joined(part: str, maps: slice, values: int) -> int:
            flat = []
            for at, (source, x) in enumerate(zip(layer.inputs[maps], heads[maps], strict=True)):
                shape = self.graph.by_name[source].shape
                rows = [values, prod(shape) // values]
                x = step("TRANSPOSE", f"{part}{at}/planes", list(shape), x, planes)
                flat.append(step("RESHAPE", f"{part}{at}", rows, x, whole(f"{part}{at}", -1, *rows)))
            if len(flat) == 1:
                return flat[0]
            return step("CONCATENATION", part, [values, anchors], *flat, options="Concatenation", axis=2)

        known = {part: file.constant(f"{name}.{part}", x) for part, x in Decoding.of(self.graph)._asdict().items()}
        planes, two_rows = whole("planes", 0, 3, 1, 2), whole("two_rows", -1, 2, anchors)
        boxes = joined("boxes", slice(len(heads) // 2), 4)
        offsets, sizes = (
            step("SLICE", part, [2, anchors], boxes, whole(part, 0, first, 0), two_rows)
            for part, first in (("offsets", 0), ("sizes", 2))
        )
        centres = pairs("ADD", "centres", pairs("MUL", "shifts", offsets, known["steps"]), known["centres"])
        growth = pairs("EXP", "growth", pairs("MUL", "logs", sizes, self.number(f"{name}.size_step", SIZE_STEP)))
        halves = pairs("MUL", "halves", growth, known["halves"])
        corners = pairs("SUB", "near", centres, halves), pairs("ADD", "far", centres, halves)
        logits = joined("logits", slice(len(heads) // 2, None), layer.shape.channels - 4)
        return file.operator("CONCATENATION", [*corners, logits], output, "Concatenation", axis=1)

    def activation(self, layer: Layer, x: int, output: int) -> int:
        int8 = self.is_int8(layer)
        if layer.function.endswith("sigmoid"):
            return self.gate(layer, x, output)
        if layer.function == "hard_swish" and not int8:  # XNNPACK has no int8 kernel for it
            return self.file.operator("HARD_SWISH", [x], output)
        gate = self.tensor(f"{layer.name}/gate", layer, gate_grid(layer.function) if int8 else None)
        return self.file.operator("MUL", [x, self.gate(layer, x, gate)], output, "Mul")

    def gate(self, layer: Layer, x: int, output: int) -> int:
        name, hard, emit = layer.name, layer.function.startswith("hard"), self.file.operator
        if self.quantisation and self.is_int8(layer) and layer.function != "sigmoid":
            factors = self.steps(
                f"{name}.factors", self.quantisation.gate_factors(layer), Grid((1 / 6 if hard else 1) / 255)
            )
            lowered = self.tensor(f"{name}/lowered", layer, Grid.covering(-0.5, 0.5) if hard else SIGMOID_INPUT_GRID)
            x = emit("MUL", [x, factors], lowered, "Mul")
            if hard:  # the output's grid clips the sum
                return emit("ADD", [x, self.steps(f"{name}.half", [255], Grid(0.5 / 255))], output, "Add")
        if not hard:
            return emit("LOGISTIC", [x], output)
        inputs, shifted = [x, self.number(f"{name}.three", 3)], self.tensor(f"{name}/shifted", layer, None)
        emit("ADD", inputs, shifted, "Add", fusedActivationFunction=ActivationFunctionType.RELU6)
        return emit("MUL", [shifted, self.number(f"{name}.sixth", 1 / 6)], output, "Mul")


def to_tflite(graph: Graph, weights: Weights, half: bool = False, quantisation: Quantisation | None = None) -> bytes:
    """Takes `image`, float32 pixel values from 0 to 255 as [batch, height, width, channels].

    `half` stores the weights as float16.
    """
    graph, weights = for_inference(graph, weights)
    writer = _Writer(graph, weights, half, quantisation)
    for layer in graph.layers[1:]:
        writer.write(layer)
    inputs, outputs = (
        {name: writer.read(name, False) for name in names} for names in ([graph.input.name], graph.outputs)
    )
    return writer.file.content(inputs, outputs)
