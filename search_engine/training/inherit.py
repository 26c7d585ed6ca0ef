"""Start a network from another's weights."""

import numpy as np

from search_engine.backends.weights import Weights


def inherit(fresh: Weights, parent: Weights) -> Weights:
    """`fresh`, with every part that the parent also has taken from the parent.

    Tensors are matched by name. Channels are matched from the first, and kernels at their centres.
    """
    child = dict(fresh)
    for name in fresh.keys() & parent.keys():
        own, given = fresh[name].copy(), parent[name]
        shared = np.minimum(own.shape, given.shape)
        own[_overlap(own.shape, shared)] = given[_overlap(given.shape, shared)]
        child[name] = own
    return child


def _overlap(shape: tuple[int, ...], shared: np.ndarray) -> tuple[slice, ...]:
    starts = [0 if axis < 2 else (side - shared[axis]) // 2 for axis, side in enumerate(shape)]
    return tuple(slice(start, start + length) for start, length in zip(starts, shared, strict=True))
