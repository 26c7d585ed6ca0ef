"""A model file from elsewhere is timed only if it is whole and needs nothing but its runtime."""

from collections.abc import Iterator
from typing import Any

from search_engine.errors import InputError
from search_engine.latency.spec import Runtime
from search_engine.standalone import is_tflite

# The standard's operators, and those that every ONNX Runtime has built in.
_DOMAINS = {"", "ai.onnx", "ai.onnx.ml", "com.microsoft"}
_OTHER_FILES = "This model keeps part of itself in other files. Save it as one self-contained file."


def _refuse_custom(operators: set[str]) -> None:
    if operators:
        raise InputError(f"This model uses custom operators: {', '.join(sorted(operators))[:300]}.")


def _parts(message: Any) -> Iterator[Any]:
    """Every message inside one: tensors and operators also hide in attributes, branches and functions."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            value = getattr(message, field.name)
            for inner in [value] * message.HasField(field.name) if hasattr(value, "DESCRIPTOR") else value:
                yield from _parts(inner)


def _check_onnx(content: bytes) -> None:
    import onnx

    try:
        model = onnx.load_model_from_string(content)
    except Exception:  # protobuf's own error
        model = onnx.ModelProto()
    # ONNX Runtime would take the second for its own format, whatever else the bytes say.
    if not model.graph.node or content[4:8] == b"ORTM":
        raise InputError("This is neither an ONNX nor a TFLite model.")
    parts = list(_parts(model))
    nodes = [part for part in parts if isinstance(part, onnx.NodeProto)]
    external = any(isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data) for part in parts)
    if external or any(node.op_type == "EPContext" for node in nodes):
        raise InputError(_OTHER_FILES)
    functions = {(function.domain, function.name) for function in model.functions}
    foreign = {(node.domain, node.op_type) for node in nodes if node.domain not in _DOMAINS} - functions
    _refuse_custom({f"{domain}.{name}" for domain, name in foreign})


def _check_tflite(content: bytes) -> None:
    from ai_edge_litert import schema_py_generated as schema

    try:
        model = schema.Model.GetRootAs(content)
        codes = map(model.OperatorCodes, range(min(model.OperatorCodesLength(), len(content))))
        custom = {
            (code.CustomCode() or b"unnamed").decode(errors="replace")
            for code in codes
            if schema.BuiltinOperator.CUSTOM in (code.BuiltinCode(), code.DeprecatedBuiltinCode())
        }
        external = model.ExternalBuffersLength()
    except Exception:  # flatbuffers reads wherever a damaged offset points
        raise InputError("This TFLite file is damaged.") from None
    if external:
        raise InputError(_OTHER_FILES)
    _refuse_custom(custom)


def runtime_for(content: bytes) -> Runtime:
    """The runtime that the file is for, or an error that says why it is refused."""
    if is_tflite(content):
        _check_tflite(content)
        return "litert"
    _check_onnx(content)
    return "onnxruntime"
