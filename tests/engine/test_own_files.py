import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

from search_engine.architecture.presets import PRESETS
from search_engine.errors import InputError
from search_engine.export.files import model_file
from search_engine.latency.own_files import runtime_for
from search_engine.latency.spec import Target

SMALL = PRESETS["mobilenet-v3-small"].replace(resolution=(32, 32), classes=2)


def elsewhere():
    tensor = numpy_helper.from_array(np.zeros(2, "f"), "w")
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    return tensor


def onnx_file(node, initializers=(), functions=()):
    return helper.make_model(
        helper.make_graph([node], "g", [], [], initializers), functions=functions
    ).SerializeToString()


def function_of(node):
    return helper.make_function("mine", "Block", [], [], [node], [])


CUSTOM, CALL = helper.make_node("Magic", [], [], domain="acme"), helper.make_node("Block", [], [], domain="mine")
CONSTANT, RELU = helper.make_node("Constant", [], ["y"], value=elsewhere()), helper.make_node("Relu", [], [])
REFUSED = {
    "weights in another file": (onnx_file(RELU, [elsewhere()]), "other files"),
    "a constant in another file": (onnx_file(CONSTANT), "other files"),
    "one in a branch": (
        onnx_file(helper.make_node("If", [], [], then_branch=helper.make_graph([CONSTANT], "b", [], []))),
        "other files",
    ),
    "a compiled engine": (onnx_file(helper.make_node("EPContext", [], [], domain="com.microsoft")), "other files"),
    "a custom operator": (onnx_file(CUSTOM), "custom operators: acme.Magic"),
    "one in a function": (onnx_file(CALL, functions=[function_of(CUSTOM)]), "custom operators: acme.Magic"),
    "text": (b"not a model", "neither an ONNX nor a TFLite"),
    "nothing": (b"", "neither an ONNX nor a TFLite"),
    "half a TFLite file": (b"\xff\xff\xff\x00TFL3", "damaged"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_file_that_needs_more_than_itself_is_refused(case):
    content, reason = REFUSED[case]
    with pytest.raises(InputError, match=reason):
        runtime_for(content)


def test_a_models_own_functions_are_not_custom():
    assert runtime_for(onnx_file(CALL, functions=[function_of(RELU)])) == "onnxruntime"


@pytest.mark.parametrize("runtime", ["onnxruntime", "litert"])
def test_a_whole_file_is_taken(runtime):
    assert runtime_for(model_file(SMALL, target=Target(runtime=runtime, precision="int8"))) == runtime


def test_a_custom_tflite_operator_is_refused():
    model, code, builder = schema.ModelT(), schema.OperatorCodeT(), flatbuffers.Builder()
    code.builtinCode, code.customCode, model.operatorCodes = schema.BuiltinOperator.CUSTOM, "FlexErf", [code]
    builder.Finish(model.Pack(builder), b"TFL3")
    with pytest.raises(InputError, match="custom operators: FlexErf"):
        runtime_for(bytes(builder.Output()))
