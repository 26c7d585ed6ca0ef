"""The layer graph as an ONNX model, written directly: no torch and no tracing."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from search_engine.architecture.graph import Graph, Layer
from search_engine.backends.weights import Weights, for_inference

# Old enough for the runtimes found on edge devices, new enough for HardSwish and per-channel quantisation.
OPSET, IR_VERSION = 17, 8

_PLAIN_OPS = {"add": "Add", "multiply": "Mul", "global_pool": "GlobalAveragePool"}
_PLAIN_ACTIVATIONS = {"relu": "Relu", "sigmoid": "Sigmoid", "hard_swish": "HardSwish"}


class _Writer:
    def __init__(self, graph: Graph, weights: Weights) -> None:
        self.graph, self.weights = graph, weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, op: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [output], name=output, **attributes))
        return output

    def constant(self, name: str, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name

    def write(self, layer: Layer) -> None:
        name, inputs = layer.name, list(layer.inputs)
        stored = [self.constant(key, self.weights[key]) for key in layer.weight_shapes]
        window = {"kernel_shape": [layer.kernel] * 2, "strides": [layer.stride] * 2, "pads": [layer.kernel // 2] * 4}
        match layer.op:
            case "normalize":
                mean, std = (np.reshape(values, (1, -1, 1, 1)) for values in (self.graph.mean, self.graph.std))
                centred = self.node("Sub", [*inputs, self.constant(f"{name}.mean", mean)], f"{name}/centre")
                self.node("Mul", [centred, self.constant(f"{name}.scale", 1 / std)], name)
            case "conv":
                self.node("Conv", inputs + stored, name, group=layer.groups, **window)
            case "linear":
                self.node("Gemm", [self.node("Flatten", inputs, f"{name}/flat"), *stored], name, transB=1)
            case "avg_pool":
                self.node("AveragePool", inputs, name, count_include_pad=1, **window)
            case "max_pool":
                self.node("MaxPool", inputs, name, **window)
            case "activation":
                self.activation(layer.function, inputs[0], name)
            case _:
                self.node(_PLAIN_OPS[layer.op], inputs, name)

    def activation(self, function: str, x: str, name: str) -> None:
        match function:
            case "relu6":
                self.node("Clip", [x, self.constant(f"{name}.min", 0), self.constant(f"{name}.max", 6)], name)
            case "swish":
                self.node("Mul", [x, self.node("Sigmoid", [x], f"{name}/gate")], name)
            case "hard_sigmoid":
                self.node("HardSigmoid", [x], name, alpha=1 / 6, beta=0.5)
            case _:
                self.node(_PLAIN_ACTIVATIONS[function], [x], name)


def to_onnx(graph: Graph, weights: Weights) -> onnx.ModelProto:
    """Takes `image`, float32 pixel values from 0 to 255 as [batch, channels, height, width], and gives `logits`."""
    graph, weights = for_inference(graph, weights)
    writer = _Writer(graph, weights)
    for layer in graph.layers[1:]:
        writer.write(layer)
    image = helper.make_tensor_value_info(graph.input.name, TensorProto.FLOAT, ["batch", *graph.input.shape])
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", graph.by_name[name].shape.channels])
        for name in graph.outputs
    ]
    return helper.make_model(
        helper.make_graph(writer.nodes, "archscout", [image], outputs, writer.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="archscout",
    )
