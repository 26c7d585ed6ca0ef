"""A network in training: one step at a time, and its predictions."""

import operator
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn

from search_engine.agent.quiet import working
from search_engine.architecture.network import build_graph
from search_engine.backends.torch_module import GraphModule
from search_engine.datasets.dataset import Dataset, Split
from search_engine.detection.spec import AveragePrecision
from search_engine.errors import JobError
from search_engine.store import Store
from search_engine.training.augment import as_input
from search_engine.training.cuda import GraphedStep
from search_engine.training.held_out import held_out_batches
from search_engine.training.inherit import inherit
from search_engine.training.objectives import objective_of
from search_engine.training.optimizers import WeightAverage, make_optimizers
from search_engine.training.pretrained import keep_what_is_intact, starting_weights
from search_engine.training.spec import Accuracy, TrainJob
from search_engine.training.tasks import task_of

DIVERGED = "The training diverged: its loss is no longer a number. Try a lower learning rate."
# The compiled kernels use one thread, so with more than this torch's own are as fast.
_MOST_THREADS_FOR_OWN_KERNELS = 2


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


class Trainer:
    def __init__(self, job: TrainJob, store: Store, device: str) -> None:
        self.job, self.device = job, torch.device(device)
        self.data = Dataset(job.data, store)
        on_gpu = self.device.type == "cuda"
        if on_gpu:
            torch.cuda.set_device(self.device)
        self._images = self.data.indices("train")
        self._batch_size = min(job.recipe.batch_size, len(self._images))
        self.epoch_steps = len(self._images) // self._batch_size
        self.steps = max(1, round(job.epochs * self.epoch_steps))
        torch.manual_seed(job.seed)
        self.module = GraphModule(build_graph(job.architecture), job.recipe.drop_path)
        self._objective = objective_of(job, self.data, store, self.device)
        self._objective.initialise(self.module)
        if job.parent and not store.exists(job.parent):
            raise JobError(f"The weights that it is to start from, {job.parent}, are not in this store.")
        if job.parent:
            self.module.load_weights(inherit(self.module.weights(), load_file(store.path(job.parent))))
        elif job.pretrained:
            self.module.load_weights(inherit(self.module.weights(), starting_weights(job.pretrained, job.architecture)))
        kept = job.recipe.keep_pretrained and job.pretrained
        fixed = keep_what_is_intact(self.module, kept) if kept else set()
        if self.device.type == "cpu" and torch.get_num_threads() <= _MOST_THREADS_FOR_OWN_KERNELS:
            from search_engine.training.cpu_layers import use_cpu_layers  # a GPU machine never compiles them

            use_cpu_layers(self.module, fixed)
        self.module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for norm in (m for m in self.module.modules() if isinstance(m, nn.BatchNorm2d)):
            # At the usual 0.1, a training of a few steps would be scored with statistics still near their start.
            norm.momentum = min(0.7, max(0.1, 10 / self.steps))
        self.optimizers = make_optimizers(self.module, job.recipe)
        self._rates = [float(group["lr"]) for optimizer in self.optimizers for group in optimizer.param_groups]
        # Older GPUs only emulate bfloat16, more slowly than they run float32.
        self._mixed_precision = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self.runner: Callable[..., Tensor] = GraphedStep() if on_gpu else operator.call

    def step(self, number: int, rate_factor: float) -> Tensor:
        """Train on one batch and return its loss. The batch and its randomness follow from the seed and `number`
        alone, so a resumed training goes on exactly as it would have."""
        job = self.job
        epoch, position = divmod(number, self.epoch_steps)
        order = _shuffled(len(self._images), job.seed, epoch)
        batch = self._images[order[position * self._batch_size :][: self._batch_size]]
        torch.default_generator.manual_seed(job.seed * 1_000_003 + number)
        for group, rate in zip((g for o in self.optimizers for g in o.param_groups), self._rates, strict=True):
            group["lr"].fill_(rate * rate_factor)
        return self.runner(self._learn, *self._objective.batch(batch))

    def _learn(self, *batch: Tensor) -> Tensor:
        """What a GPU records and replays: see `GraphedStep` for what it may do."""
        with torch.autocast("cuda", torch.bfloat16, enabled=self._mixed_precision, cache_enabled=False):
            loss = self._objective.loss(self.module, *batch)
        loss.backward()
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss.detach()

    def settle(self) -> None:
        """Take on the weights to keep, once the last step is done."""
        for optimizer in self.optimizers:
            if isinstance(optimizer, WeightAverage):
                optimizer.apply()

    def _outputs(self, split: Split) -> Iterator[np.ndarray]:
        for pixels in held_out_batches(self.data, split, self.job.architecture, self._batch_size):
            with working():
                images = as_input(torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2))
                outputs = self.module(images).cpu().numpy()
            if not np.isfinite(outputs).all():
                raise JobError(DIVERGED)
            yield outputs

    @torch.no_grad()
    def score(self, split: Split) -> tuple[Accuracy | AveragePrecision, np.ndarray]:
        """The score, and the answer for each image."""
        self.module.eval()
        graded = task_of(self.job.architecture).grade(self.data, self.data.indices(split), self._outputs(split))
        self.module.train()
        return graded
