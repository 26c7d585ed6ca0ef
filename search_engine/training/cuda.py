"""What training does differently on a GPU."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from search_engine.machine import trainers_a_gpu

WARM_UP_STEPS = 3
_MOST_OF_FREE_MEMORY = 0.25
# The latest dataset's images, kept for the next training in this process.
_resident: dict[str, Tensor] = {}


def sharers(device: torch.device) -> int:
    """How many trainers take turns on this device."""
    if device.type != "cuda":
        return 1
    return trainers_a_gpu(torch.cuda.get_device_properties(device).total_memory, torch.cuda.device_count())


def resident_pixels(key: str, pixels: np.ndarray, device: torch.device) -> Tensor | None:
    """All the images on the GPU, or None if they would crowd out the training."""
    if key not in _resident:
        _resident.clear()
        if pixels.nbytes > _MOST_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0] / sharers(device):
            return None
        _resident[key] = torch.tensor(pixels, device=device)
    return _resident[key]


class GraphedStep:
    """Runs a step a few times as it is, then records its kernels once and replays them.

    A small network's step is hundreds of kernels that take longer to launch than to run. The step must take tensors
    of fixed shapes, read nothing back to the host, and keep all that changes from step to step in tensors.
    """

    def __init__(self) -> None:
        self._steps_done = 0
        self._stream, self._graph, self._ended = torch.cuda.Stream(), torch.cuda.CUDAGraph(), torch.cuda.Event()

    def __call__(self, step: Callable[..., Tensor], *batch: Tensor) -> Tensor:
        self._steps_done += 1
        if self._steps_done <= WARM_UP_STEPS:  # these choose cuDNN's kernels and make the optimisers' state
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                loss = step(*batch)
            torch.cuda.synchronize()
            return loss
        if self._steps_done == WARM_UP_STEPS + 1:
            self._batch = [tensor.clone() for tensor in batch]
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._loss = step(*self._batch)
        for recorded, tensor in zip(self._batch, batch, strict=True):
            recorded.copy_(tensor)
        # One step ahead keeps the GPU fed. More would put the loop's clock, and a timing's pause, out of true.
        self._ended.synchronize()
        self._graph.replay()
        self._ended.record()
        return self._loss.clone()
