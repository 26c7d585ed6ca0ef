"""What every runtime shares."""

from __future__ import annotations

from typing import Any, Callable, Dict, NamedTuple

import numpy as np

Target = Dict[str, Any]


class Loaded(NamedTuple):
    """`run` returns only when the device has finished."""

    run: Callable[[], object]
    version: str


class UnusableModel(Exception):
    """The runtime cannot load or run this file."""


def random_input(shape: list[Any], dtype: Any, batch: int) -> np.ndarray:
    if not all(isinstance(side, int) for side in shape[1:]):
        raise UnusableModel(f"The model's input has no fixed size: {shape}.")
    if shape and isinstance(shape[0], int) and shape[0] != batch:
        raise UnusableModel(f"The model takes batches of {shape[0]}, not of {batch}.")
    return np.random.default_rng(0).integers(0, 256, [batch, *shape[1:]][: len(shape)]).astype(dtype)
