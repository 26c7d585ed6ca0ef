"""Whether one model is really more accurate than another."""

from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file
from scipy.special import bdtr

from search_engine.datasets.dataset import Dataset, DatasetInfo
from search_engine.store import Store
from search_engine.training.spec import Trained


class PairedTest(NamedTuple):
    """`gained` counts the images that only the second model gets right, and `lost` those that only the first does."""

    gained: int
    lost: int
    points: float
    p_value: float


def paired_test(first: np.ndarray, second: np.ndarray) -> PairedTest:
    """McNemar's exact test, on whether each model is right about each image."""
    gained, lost = int((second & ~first).sum()), int((first & ~second).sum())
    p_value = min(1.0, 2 * float(bdtr(min(gained, lost), gained + lost, 0.5))) if gained + lost else 1.0
    return PairedTest(gained, lost, 100 * (gained - lost) / len(first), p_value)


def right_on_test(trained: Trained, info: DatasetInfo, store: Store) -> np.ndarray:
    data = Dataset(info, store)
    return load_file(store.path(trained.predictions))["test"] == data.labels[data.indices("test")]
