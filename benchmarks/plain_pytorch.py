"""The loop that a competent engineer would write: eager PyTorch, one cycle, the images held in memory as tensors."""

import time
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.backends.torch_module import GraphModule
from search_engine.datasets.dataset import Dataset, Split


class Settings(NamedTuple):
    """The defaults were the best of five for short trainings on Fashion-MNIST."""

    optimizer: str = "sgd"
    rate: float = 0.3
    batch: int = 128
    channels_last: bool = False


class Result(NamedTuple):
    module: nn.Module
    val_accuracy: float
    train_s: float


class PlainLoop:
    def __init__(self, data: Dataset) -> None:
        self.data = data
        self._resized: dict[tuple[Split, tuple[int, int]], tuple[Tensor, Tensor]] = {}

    def tensors(self, split: Split, resolution: tuple[int, int]) -> tuple[Tensor, Tensor]:
        if (split, resolution) not in self._resized:
            indices = self.data.indices(split)
            images = torch.from_numpy(self.data.pixels[indices]).permute(0, 3, 1, 2)
            images = functional.interpolate(images, resolution, mode="bilinear", antialias=True)
            self._resized[split, resolution] = images, torch.from_numpy(self.data.labels[indices])
        return self._resized[split, resolution]

    def train(self, architecture: Architecture, steps: int, settings: Settings, seed: int = 0) -> Result:
        torch.manual_seed(seed)
        layout = torch.channels_last if settings.channels_last else torch.contiguous_format
        module = GraphModule(build_graph(architecture)).to(memory_format=layout)
        if settings.optimizer == "sgd":
            optimizer = torch.optim.SGD(module.parameters(), momentum=0.9, nesterov=True, weight_decay=5e-4)
        else:
            optimizer = torch.optim.AdamW(module.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, settings.rate, steps + 1, pct_start=0.2)
        images, labels = self.tensors("train", architecture.resolution)
        order = torch.cat([torch.randperm(len(labels)) for _ in range(1 + steps * settings.batch // len(labels))])
        started = time.perf_counter()
        for batch in order.split(settings.batch)[:steps]:
            inputs = images[batch].flip(3) if self.data.info.mirror and torch.rand(()) < 0.5 else images[batch]
            logits = module(inputs.to(torch.float32, memory_format=layout))
            optimizer.zero_grad()
            functional.cross_entropy(logits, labels[batch], label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()
        train_s = time.perf_counter() - started
        images, labels = self.tensors("val", architecture.resolution)
        with torch.no_grad():
            module.eval()
            logits = [module(part.to(torch.float32, memory_format=layout)) for part in images.split(settings.batch)]
        return Result(module, float((torch.cat(logits).argmax(1) == labels).float().mean()), train_s)
