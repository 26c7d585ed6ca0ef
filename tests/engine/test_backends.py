import numpy as np
import onnx
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.backends.torch_module import GraphModule
from search_engine.export.files import model_file
from search_engine.standalone import load_model
from tests.support.networks import as_tensor, random_architecture, random_pixels, settled_module

NETWORKS = {f"random-{seed}": random_architecture(seed) for seed in range(40)}
NETWORKS |= {name: preset.replace(resolution=(96, 64)) for name, preset in PRESETS.items()}
every_network = pytest.mark.parametrize("architecture", NETWORKS.values(), ids=NETWORKS)


@every_network
def test_onnx_gives_the_torch_modules_output(architecture):
    module, pixels = settled_module(architecture), random_pixels(architecture)
    content = model_file(architecture, module.weights())
    onnx.checker.check_model(content, full_check=True)
    np.testing.assert_allclose(load_model(content)(pixels), module(as_tensor(pixels)), atol=5e-4, rtol=1e-3)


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


@pytest.mark.parametrize("name", PRESETS)
def test_stand_in_weights_give_ordinary_numbers(name):
    logits = load_model(model_file(NETWORKS[name]))(random_pixels(NETWORKS[name], 1))
    assert 1e-3 < np.abs(logits).max() < 1e4
