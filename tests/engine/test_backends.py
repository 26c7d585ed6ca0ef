import re

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from ai_edge_litert import schema_py_generated as schema
from torch.utils.flop_counter import FlopCounterMode

from search_engine.agent.runtimes import RUNTIMES, load
from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.backends.quantisation import block_of
from search_engine.backends.torch_module import GraphModule
from search_engine.backends.weights import for_inference
from search_engine.export.calibration import calibrate, observe
from search_engine.export.files import model_file
from search_engine.export.formats import encode
from search_engine.latency.spec import Target
from search_engine.standalone import is_tflite, load_model
from tests.support.networks import as_tensor, random_architecture, random_pixels, settled_module

# The larger members of a family have no kind of layer that the smallest lacks.
TESTED = [name for name in PRESETS if not re.fullmatch(r"efficientnet-b[1-7]|genet-(normal|large)", name)]
NETWORKS = {f"random-{seed}": random_architecture(seed) for seed in range(40)}
NETWORKS |= {name: preset.replace(resolution=(96, 64)) for name, preset in PRESETS.items() if name in TESTED}
every_network = pytest.mark.parametrize("architecture", NETWORKS.values(), ids=NETWORKS)
SHARES = {"fp32": 1, "fp16": 0.52, "int8": 0.32}


def calm_module(architecture):
    """A deep network of random weights magnifies any rounding, as a trained one does not. Looser norms damp that."""
    module = settled_module(architecture)
    for name, tensor in module.state_dict().items():
        if name.endswith("running_var"):
            tensor.mul_(2).add_(0.05)
    return module


def tflite_operators(content):
    model = schema.Model.GetRootAs(content)
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    graph = model.Subgraphs(0)
    codes = (model.OperatorCodes(graph.Operators(at).OpcodeIndex()) for at in range(graph.OperatorsLength()))
    return [names[code.BuiltinCode()] for code in codes]


def operators(content):
    if is_tflite(content):
        return tflite_operators(content)
    onnx.checker.check_model(content, full_check=True)
    return [node.op_type for node in onnx.load_from_string(content).graph.node]


def error(logits, exact):
    return np.linalg.norm(logits - exact) / np.linalg.norm(exact)


def int8_file(architecture, weights, pixels, runtime, in_float=frozenset()):
    graph, weights = for_inference(build_graph(architecture), weights)
    weights, quantisation = calibrate(graph, weights, observe(graph, weights, pixels), in_float)
    return encode(graph, weights, Target(runtime=runtime, precision="int8"), quantisation)


@every_network
def test_float_files_give_the_torch_modules_output(architecture):
    module, pixels = settled_module(architecture), random_pixels(architecture)
    weights, exact = module.weights(), module(as_tensor(pixels)).numpy()
    for runtime in RUNTIMES:
        full, half = (model_file(architecture, weights, Target(runtime=runtime, precision=p)) for p in ("fp32", "fp16"))
        assert not {"CUSTOM", "TRANSPOSE", "Transpose"} & {*operators(full), *operators(half)}
        np.testing.assert_allclose(load_model(full, 1)(pixels), exact, atol=5e-4, rtol=1e-3)
        assert 0 < error(load_model(half, 1)(pixels), exact) < 0.03


@every_network
def test_int8_files_follow_the_torch_module_and_have_their_stand_ins_operators(architecture):
    module, pixels = calm_module(architecture), random_pixels(architecture)
    for runtime in RUNTIMES:
        content = int8_file(architecture, module.weights(), pixels, runtime)
        assert error(load_model(content, 1)(pixels), module(as_tensor(pixels)).numpy()) < 0.1
        assert operators(content) == operators(
            model_file(architecture, None, Target(runtime=runtime, precision="int8"))
        )
        assert not {"CUSTOM", "TRANSPOSE"} & set(operators(content))


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("seed", range(8))
def test_any_block_can_be_left_in_float(seed, runtime):
    architecture = random_architecture(seed)
    module, pixels = calm_module(architecture), random_pixels(architecture)
    blocks, exact = {block_of(layer) for layer in module.graph.layers}, module(as_tensor(pixels)).numpy()
    for in_float, most in [*(({block}, 0.1) for block in blocks), (blocks, 1e-4)]:
        content = int8_file(architecture, module.weights(), pixels, runtime, frozenset(in_float))
        assert error(load_model(content, 1)(pixels), exact) < most


@pytest.mark.parametrize("name", ["mobilenet-v2", "mobilenet-v3-small", "efficientnet-b0", "resnet-18"])
def test_int8_runs_on_int8_kernels_and_smaller_precisions_give_smaller_files(name, tmp_path):
    files = {(r, p): model_file(NETWORKS[name], None, Target(runtime=r, precision=p)) for r in RUNTIMES for p in SHARES}
    for (runtime, precision), content in files.items():
        assert len(content) <= SHARES[precision] * len(files[runtime, "fp32"])
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "joined.onnx"), 3
    onnxruntime.InferenceSession(files["onnxruntime", "int8"], options)
    joined = [node.op_type for node in onnx.load(tmp_path / "joined.onnx").graph.node]
    assert "QLinearConv" in joined and joined.count("QuantizeLinear") == joined.count("DequantizeLinear") == 1
    in_tflite = operators(files["litert", "int8"])
    assert in_tflite.count("QUANTIZE") == in_tflite.count("DEQUANTIZE") == 1


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("precision", SHARES)
def test_each_variant_is_timed_at_any_batch(runtime, precision):
    target = Target(runtime=runtime, precision=precision, batch=3)
    architecture = random_architecture(1)
    assert load(model_file(architecture, None, target), target.plain()).run()[0].shape == (3, architecture.classes)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_weight_too_large_for_fp16_is_kept_whole(runtime):
    architecture = random_architecture(0)
    weights = settled_module(architecture).weights()
    weights["logits.bias"][0] = 1e6
    content = model_file(architecture, weights, Target(runtime=runtime, precision="fp16"))
    assert load_model(content)(random_pixels(architecture))[0, 0] == pytest.approx(1e6, rel=1e-3)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_dead_layers_survive_int8(runtime):
    architecture = NETWORKS["mobilenet-v3-small"]
    module, pixels = calm_module(architecture), random_pixels(architecture)
    for name, tensor in module.state_dict().items():
        if name.startswith(("stage2/layer2/project/norm", "stage3/layer2/expand/norm")) and "running" not in name:
            tensor.zero_()
    content = int8_file(architecture, module.weights(), pixels, runtime)
    assert error(load_model(content, 1)(pixels), module(as_tensor(pixels)).numpy()) < 0.1


@every_network
def test_counted_cost_is_the_built_modules(architecture):
    module = GraphModule(build_graph(architecture)).eval()
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        module(as_tensor(random_pixels(architecture, 1)))
    built = sum(p.numel() for p in module.parameters()), counter.get_total_flops() // 2
    assert count(build_graph(architecture).layers) == built


@every_network
def test_every_parameter_gets_a_gradient(architecture):
    module = GraphModule(build_graph(architecture), drop_path=0.1)
    module(as_tensor(random_pixels(architecture))).sum().backward()
    assert all(p.grad is not None for p in module.parameters())


@pytest.mark.parametrize("name", TESTED)
def test_stand_in_weights_give_ordinary_numbers(name):
    logits = load_model(model_file(NETWORKS[name]))(random_pixels(NETWORKS[name], 1))
    assert 1e-3 < np.abs(logits).max() < 1e4
