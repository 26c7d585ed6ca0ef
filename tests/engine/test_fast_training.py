"""The faster ways to train give what the plain ones give."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from search_engine import machine
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture, Head, Stage, Stem
from search_engine.backends.torch_module import GraphModule
from search_engine.datasets.importing import import_dataset
from search_engine.detection.design import fit_to_data
from search_engine.training import trainer as trainers
from search_engine.training.cpu_layers import use_cpu_layers
from search_engine.training.recipes import make_recipe
from search_engine.training.spec import TrainJob
from tests.support.scenes import write_scenes

STAGES = [
    Stage(width=8, expansion=3, kernel=5, stride=2, layers=2, se_ratio=0.25, activation="relu6"),
    Stage(width=13, expansion=2, kernel=7, layers=2, activation="swish"),
    Stage(block="xx", width=10, stride=2, skip="projection"),
    Stage(block="separable", width=10, kernel=7, stride=2, skip="pooling"),
]


@pytest.mark.parametrize(("resolution", "batch"), [((17, 22), 5), ((4, 4), 16), ((32, 8), 8)])
def test_the_compiled_layers_give_torchs_outputs_gradients_and_statistics(resolution, batch):
    network = Architecture(resolution=resolution, classes=3, stem=Stem(width=5, stride=1), stages=STAGES)
    torch.manual_seed(0)
    exact, fast = (GraphModule(build_graph(network)).to(memory_format=torch.channels_last) for _ in range(2))
    for norm in (m for m in exact.modules() if isinstance(m, torch.nn.BatchNorm2d)):
        torch.nn.init.normal_(norm.weight, 1, 2)  # so that ReLU6 clamps at both ends
    fast.load_state_dict(exact.state_dict())
    use_cpu_layers(fast)
    images, weights = 255 * torch.rand(batch, 3, *resolution), torch.randn(batch, 3)
    wanted, given = exact.double()(images.double()), fast(images)
    for logits in (wanted, given):
        (logits * weights).sum().backward()
    assert torch.allclose(given.double(), wanted, atol=1e-3)
    largest = max(p.grad.norm() for p in exact.parameters())
    for own, true in zip(fast.parameters(), exact.parameters(), strict=True):
        assert (own.grad - true.grad).norm() < 2e-3 * true.grad.norm() + 1e-5 * largest
    assert all(np.allclose(value, exact.weights()[name], atol=1e-4) for name, value in fast.weights().items())
    assert torch.allclose(fast.eval()(images).double(), exact.eval()(images.double()), atol=1e-3)


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: the operations of one step are run again, and none of its Python."""

    def __init__(self):
        super().__init__()
        self.calls, self.operations = 0, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert "_local_scalar_dense" not in str(operation), "a recorded step cannot read a value back"
        result = operation(*args, **(kwargs or {}))
        if operation.namespace == "aten":
            self.operations.append((operation, args, kwargs or {}, result))
        return result

    def __call__(self, step, *batch):
        self.calls += 1
        if self.calls == 1:
            return step(*batch)
        if self.calls == 2:
            self.batch = batch
            with self:
                self.loss = step(*batch)
            return self.loss
        now = {id(recorded): tensor for recorded, tensor in zip(self.batch, batch, strict=True)}
        with torch.no_grad():
            for operation, args, kwargs, result in self.operations:
                args, kwargs = tree_map(lambda value: now.get(id(value), value), (args, kwargs))
                pairs = zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True)
                now.update({id(old): new for old, new in pairs if torch.is_tensor(old)})
        return now[id(self.loss)]


@pytest.mark.parametrize(
    ("recipe", "boxes"), [("default", False), ("efficientnet", False), ("genet", False), ("default", True)]
)
def test_a_recorded_step_trains_as_the_step_itself_does(shapes_info, store, recipe, boxes, monkeypatch, tmp_path):
    info = import_dataset(write_scenes(tmp_path / "scenes", 30), store) if boxes else shapes_info
    monkeypatch.setattr(trainers, "_MOST_THREADS_FOR_OWN_KERNELS", 0)
    network = Architecture(resolution=(12, 12), classes=3, stages=STAGES[:1], head=Head(width=8, dropout=0.1))
    job = TrainJob(
        architecture=fit_to_data(network, info),
        data=info,
        recipe=make_recipe({"preset": recipe}, info, False),
        epochs=1,
    )
    results = []
    for recorded in (False, True):
        trainer = trainers.Trainer(job, store, "cpu")
        trainer.runner = Recording() if recorded else trainer.runner
        losses = [float(trainer.step(number, 1 / (1 + number))) for number in range(6)]
        trainer.settle()
        results.append((losses, trainer.module.weights()))
    (losses, weights), (replayed_losses, replayed) = results
    assert replayed_losses == pytest.approx(losses)
    assert all(np.allclose(replayed[name], weights[name], atol=1e-6) for name in weights)


@pytest.mark.parametrize(
    ("gigabytes", "cores", "devices"),
    [([8], 8, [0]), ([24, 24], 8, [0, 1, 0, 1]), ([80], 16, [0] * 4), ([80], 2, [0, 0])],
)
def test_a_gpu_gets_the_trainers_that_its_memory_and_the_cores_allow(gigabytes, cores, devices, monkeypatch):
    monkeypatch.setattr(machine, "_gpu_memories", lambda: [size << 30 for size in gigabytes])
    monkeypatch.setattr(machine, "usable_cores", lambda: cores)
    assert machine.trainer_devices() == [f"cuda:{number}" for number in devices]
