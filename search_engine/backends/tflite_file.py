"""A TFLite file under construction: tensors and built-in operators, in LiteRT's own schema."""

from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_SCHEMA_VERSION = 3
_ALIGNMENT = 16
# Runtimes read an operator's version to tell whether they know its int8 form.
_INT8_VERSIONS = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 4, "QUANTIZE": 1}
_HALF_VERSION = 3


class _Buffer(schema.BufferT):
    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(_ALIGNMENT, len(self.data))  # kernels read weights in place
        return super().Pack(builder)


def _filled(table: Any, **fields: Any) -> Any:
    vars(table).update(fields)
    return table


class TfliteFile:
    """Tensors are known by their numbers."""

    def __init__(self) -> None:
        self._tensors: list[schema.TensorT] = []
        self._operators: list[schema.OperatorT] = []
        self._buffers = [schema.BufferT()]
        self._codes: dict[tuple[int, int], int] = {}

    def _add(self, name: str, shape: Sequence[int], dtype: Any, scales: Any, zero: int, axis: int, **more: Any) -> int:
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        tensor = _filled(schema.TensorT(), name=name, shape=np.array(shape, np.int32), type=kind, hasRank=True, **more)
        if scales is not None:
            scales = np.atleast_1d(scales).astype(np.float32)
            zeros = np.full(len(scales), zero, np.int64)
            parameters = schema.QuantizationParametersT()
            tensor.quantization = _filled(parameters, scale=scales, zeroPoint=zeros, quantizedDimension=axis)
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def tensor(self, name: str, shape: Sequence[int], scale: float | None = None, zero: int = 0) -> int:
        """One that is computed: int8 if it has a scale. A side of -1 is the batch, which is 1 until it is resized."""
        signature = np.array(shape, np.int32)
        dtype = np.float32 if scale is None else np.int8
        return self._add(name, np.abs(signature).tolist(), dtype, scale, zero, 0, shapeSignature=signature)

    def constant(self, name: str, values: np.ndarray, scales: Any = None, zero: int = 0, axis: int = 0) -> int:
        self._buffers.append(_filled(_Buffer(), data=np.ascontiguousarray(values).reshape(-1).view(np.uint8)))
        return self._add(name, values.shape, values.dtype, scales, zero, axis, buffer=len(self._buffers) - 1)

    def operator(self, op: str, inputs: Sequence[int], output: int, options: str = "", **settings: Any) -> int:
        """`options` names the schema's table for the `settings`."""
        versions = {schema.TensorType.INT8: _INT8_VERSIONS.get(op, 2), schema.TensorType.FLOAT16: _HALF_VERSION}
        code = getattr(schema.BuiltinOperator, op), versions.get(self._tensors[inputs[0]].type, 1)
        index = self._codes.setdefault(code, len(self._codes))
        operator = _filled(schema.OperatorT(), opcodeIndex=index, inputs=list(inputs), outputs=[output])
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = _filled(getattr(schema, f"{options}OptionsT")(), **settings)
        self._operators.append(operator)
        return output

    def content(self, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> bytes:
        graph = _filled(schema.SubGraphT(), name="main", tensors=self._tensors, operators=self._operators)
        signature = _filled(schema.SignatureDefT(), signatureKey="serving_default")
        for side, tensors in (("inputs", inputs), ("outputs", outputs)):
            setattr(graph, side, list(tensors.values()))
            setattr(
                signature, side, [_filled(schema.TensorMapT(), name=n, tensorIndex=at) for n, at in tensors.items()]
            )
        codes = [
            _filled(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=version)
            for code, version in self._codes
        ]
        model = _filled(schema.ModelT(), version=_SCHEMA_VERSION, description="archscout", buffers=self._buffers)
        _filled(model, operatorCodes=codes, subgraphs=[graph], signatureDefs=[signature])
        builder = flatbuffers.Builder(sum(len(buffer.data) for buffer in self._buffers[1:]) + 2**20)
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
