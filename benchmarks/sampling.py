"""What the training benchmarks share: networks drawn from a built-in space, and one training of ours."""

import time
import uuid

import numpy as np

from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import DatasetInfo
from search_engine.machine import trainer_devices
from search_engine.spaces.builtin import builtin_space
from search_engine.store import Store
from search_engine.training.loop import train
from search_engine.training.recipes import default_recipe
from search_engine.training.spec import Trained, TrainJob
from search_engine.workplace import Workplace


def sampled_networks(space_name: str, data: DatasetInfo, count: int, seed: int = 1) -> list[Architecture]:
    space, rng = builtin_space(space_name, data.resolution), np.random.default_rng(seed)
    drawn = rng.integers([len(decision.options) for decision in space.decisions], size=(count, len(space.decisions)))
    return [space.architecture(tuple(choices), data.channels, len(data.classes)) for choices in drawn.tolist()]


def timed_training(
    network: Architecture, data: DatasetInfo, store: Store, epochs: float, **more: object
) -> tuple[Trained, float]:
    """With its seconds, set-up and scoring included."""
    job = TrainJob(architecture=network, data=data, recipe=default_recipe(data), epochs=epochs).replace(**more)
    place, started = Workplace(store, f"jobs/{uuid.uuid4().hex}", trainer_devices(1)[0]), time.perf_counter()
    return train(job, place), time.perf_counter() - started
