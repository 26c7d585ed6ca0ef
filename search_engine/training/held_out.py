"""Held-out images at a network's resolution. Resizing them takes as long as scoring them, so the latest are kept."""

from collections.abc import Iterable

import numpy as np

from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import Dataset, Split

_MOST_BYTES = 128 << 20
_kept: dict[tuple[object, ...], list[np.ndarray]] = {}


def held_out_batches(data: Dataset, split: Split, network: Architecture, batch_size: int) -> Iterable[np.ndarray]:
    indices, (height, width) = data.indices(split), network.resolution
    batches = data.model_inputs(indices, network.resolution, network.channels, batch_size)
    if len(indices) * height * width * network.channels > _MOST_BYTES / 2:
        return batches
    key = data.info.key, split, network.resolution, network.channels, batch_size
    _kept[key] = _kept.pop(key, []) or list(batches)
    while sum(batch.nbytes for kept in _kept.values() for batch in kept) > _MOST_BYTES:
        del _kept[next(iter(_kept))]
    return _kept[key]
