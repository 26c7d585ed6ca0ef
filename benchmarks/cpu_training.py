"""Our trainer against a plain eager loop, on networks drawn from the built-in spaces.

python -m benchmarks.cpu_training speed DATA --side 32 --spaces tiny small [--networks 3] [--steps 150]
python -m benchmarks.cpu_training layouts

`speed` times both on the same images, set-up and scoring included, and ours again on half of them. `layouts` compares
a process for each core with one process on all of them.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, geometric_mean

import torch

from benchmarks.plain_pytorch import PlainLoop, Settings
from benchmarks.sampling import sampled_networks, timed_training
from search_engine.datasets.dataset import SAMPLE_PATH, Dataset, DatasetInfo
from search_engine.datasets.importing import import_dataset
from search_engine.machine import usable_cores
from search_engine.store import FolderStore
from search_engine.training.loop import prepare_process
from search_engine.training.recipes import default_recipe

OPTIMISERS = (("sgd", 0.05), ("sgd", 0.3), ("adamw", 0.005))


def speed(asked: argparse.Namespace, data: DatasetInfo, store: FolderStore) -> None:
    resolution, batch = (asked.side, asked.side), default_recipe(data).batch_size
    drawn = (network for space in asked.spaces for network in sampled_networks(space, data, asked.networks))
    networks, loop = [network.replace(resolution=resolution) for network in drawn], PlainLoop(Dataset(data, store))
    torch.set_num_threads(usable_cores())
    tried = [Settings(optimizer, rate, batch, channels_last=True) for optimizer, rate in OPTIMISERS]
    best = max(tried, key=lambda settings: loop.train(networks[0], asked.steps, settings).val_accuracy)
    plain = []
    for network in networks:
        started = time.perf_counter()
        accuracy = loop.train(network, asked.steps, best._replace(channels_last=False)).val_accuracy
        plain.append((accuracy, time.perf_counter() - started))
    print(
        f"plain, {best.optimizer} at {best.rate}: {fmean(a for a, _ in plain):.1%} in {[round(s) for _, s in plain]} s"
    )
    prepare_process(usable_cores())  # only now: it changes the allocator for the whole process
    for share in (1, 0.5):
        ours = [timed_training(n, data, store, share * asked.steps / (data.size("train") // batch)) for n in networks]
        ratios = [theirs / own for (_, theirs), (_, own) in zip(plain, ours, strict=True)]
        print(
            f"ours, {share:g} of the images: {fmean(trained.val.value for trained, _ in ours):.1%}, "
            f"{geometric_mean(ratios):.2f} times less time ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


def _images_a_second(threads: int, data: DatasetInfo, store: FolderStore) -> float:
    prepare_process(threads)
    networks = sampled_networks("tiny", data, 6)
    return geometric_mean(data.size("train") / timed_training(n, data, store, 1)[0].epoch_s for n in networks)


def layouts(_asked: argparse.Namespace, data: DatasetInfo, store: FolderStore) -> None:
    cores = usable_cores()
    for processes in (count for count in range(1, cores + 1) if cores % count == 0):
        with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
            rates = [pool.submit(_images_a_second, cores // processes, data, store) for _ in range(processes)]
            print(f"{processes} x {cores // processes} threads: {sum(rate.result() for rate in rates):.0f} images/s")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["speed", "layouts"])
    parser.add_argument("data", type=Path, nargs="?", default=SAMPLE_PATH)
    parser.add_argument("--side", type=int, default=32)
    parser.add_argument("--spaces", nargs="+", default=["tiny", "small"])
    parser.add_argument("--networks", type=int, default=3)
    parser.add_argument("--steps", type=int, default=150)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = FolderStore(Path(folder))
        {"speed": speed, "layouts": layouts}[asked.what](asked, import_dataset(asked.data, store), store)


if __name__ == "__main__":
    main()
