"""What a task trains on: its batches and its loss."""

from typing import Protocol

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor
from torch.nn import functional

from search_engine.architecture.network import build_graph
from search_engine.architecture.ssdlite import Decoding
from search_engine.backends.torch_module import GraphModule
from search_engine.datasets.dataset import Dataset
from search_engine.detection.augment import reframe, relight
from search_engine.detection.learning import detection_loss, initialise_heads, match
from search_engine.store import Store
from search_engine.training.augment import as_input, augment, erase, fitted, mix_up
from search_engine.training.cuda import resident_pixels
from search_engine.training.spec import TrainJob


class Objective(Protocol):
    def initialise(self, module: GraphModule) -> None:
        """Set the weights for which torch's own start is a poor one."""

    def batch(self, indices: np.ndarray) -> tuple[Tensor, ...]:
        """The images and their targets on the device, in shapes that never change. Chance follows torch's seed."""

    def loss(self, module: GraphModule, *batch: Tensor) -> Tensor:
        """A GPU records and replays this: see `GraphedStep` for what it may do."""


def _sent(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    tensor = torch.as_tensor(values)
    # A copy from ordinary memory would wait for the step that the GPU is still working on.
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


class _Classification:
    def __init__(self, job: TrainJob, data: Dataset, store: Store, device: torch.device) -> None:
        self._job, self._data, self._device, self._teacher = job, data, device, None
        if job.teacher:
            self._teacher = GraphModule(build_graph(job.teacher.architecture)).eval().requires_grad_(False)
            self._teacher.load_weights(load_file(store.path(job.teacher.weights)))
            self._teacher.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._pixels = resident_pixels(job.data.key, data.pixels, device) if device.type == "cuda" else None

    def initialise(self, module: GraphModule) -> None:
        pass

    def batch(self, indices: np.ndarray) -> tuple[Tensor, ...]:
        network, recipe, device = self._job.architecture, self._job.recipe, self._device
        if self._pixels is None:
            pixels = _sent(self._data.pixels[indices], device)
        else:
            pixels = self._pixels[_sent(indices, device)]
        targets = functional.one_hot(_sent(self._data.labels[indices], device), network.classes).float()
        return mix_up(augment(pixels, network.resolution, recipe), targets, recipe.mixup)

    def loss(self, module: GraphModule, *batch: Tensor) -> Tensor:
        (images, targets), recipe = batch, self._job.recipe
        logits = module(fitted(images, module.graph.input.shape))
        loss = functional.cross_entropy(logits, targets, label_smoothing=recipe.label_smoothing)
        if self._teacher is None:
            return loss
        taught = self._teacher(fitted(images, self._teacher.graph.input.shape)).softmax(1)
        return loss.lerp(functional.cross_entropy(logits, taught), recipe.distillation)


class _Detection:
    def __init__(self, job: TrainJob, data: Dataset, store: Store, device: torch.device) -> None:
        self._job, self._data, self._device = job, data, device
        centres, _, halves = Decoding.of(build_graph(job.architecture))
        self._anchors = np.vstack([centres - halves, centres + halves])

    def initialise(self, module: GraphModule) -> None:
        initialise_heads(module)

    def batch(self, indices: np.ndarray) -> tuple[Tensor, ...]:
        data, recipe = self._data, self._job.recipe
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        pixels = torch.empty(len(indices), *self._job.architecture.resolution, data.info.channels, dtype=torch.uint8)
        boxes = [
            reframe(data.pixels[index], data.boxes.of(index), canvas, recipe.zoom, recipe.mirror, random)
            for index, canvas in zip(indices, pixels, strict=True)
        ]
        images = relight(as_input(_sent(pixels, self._device).permute(0, 3, 1, 2)))
        targets = zip(*(match(own, self._anchors) for own in boxes), strict=True)
        return erase(images, recipe.erase), *(_sent(np.stack(part), self._device) for part in targets)

    def loss(self, module: GraphModule, *batch: Tensor) -> Tensor:
        images, labels, corners = batch
        return detection_loss(module(fitted(images, module.graph.input.shape)), labels, corners)


def objective_of(job: TrainJob, data: Dataset, store: Store, device: torch.device) -> Objective:
    return (_Detection if job.architecture.detector else _Classification)(job, data, store, device)
