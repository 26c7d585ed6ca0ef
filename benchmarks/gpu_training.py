"""Our trainers against a DataLoader and an eager loop: python -m benchmarks.gpu_training CIFAR10 [--epochs 20]

Each side trains the same networks from the `small` space, set-up included. Ours run as a search runs them.
"""

import argparse
import math
import tempfile
import time
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import closing
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.plain_pytorch import PlainLoop
from benchmarks.sampling import sampled_networks
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.backends.torch_module import GraphModule
from search_engine.datasets.dataset import Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.jobs import TRAINER_KINDS
from search_engine.local.pool import Pool
from search_engine.machine import trainer_devices, usable_cores
from search_engine.store import FolderStore
from search_engine.training.recipes import default_recipe
from search_engine.training.spec import TrainJob

BATCH, SHIFT = 256, 3


class Augmented(TensorDataset):
    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        image, label = super().__getitem__(index)
        (top, left), (height, width) = torch.randint(2 * SHIFT + 1, (2,)).tolist(), image.shape[1:]
        image = functional.pad(image, (SHIFT,) * 4)[:, top : top + height, left : left + width]
        return image.flip(2) if torch.rand(()) < 0.5 else image, label


def plain(network: Architecture, images: PlainLoop, epochs: int, device: str) -> float:
    batches = DataLoader(
        Augmented(*images.tensors("train", network.resolution)),
        BATCH,
        shuffle=True,
        drop_last=True,
        num_workers=min(8, usable_cores()),
        persistent_workers=True,
        pin_memory=device != "cpu",
    )
    module = GraphModule(build_graph(network)).to(device)
    optimizer = torch.optim.SGD(module.parameters(), momentum=0.9, nesterov=True, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.2, epochs * len(batches), pct_start=0.15)
    for inputs, labels in (batch for _ in range(epochs) for batch in batches):
        optimizer.zero_grad()
        logits = module(inputs.to(device, non_blocking=True).float())
        functional.cross_entropy(logits, labels.to(device, non_blocking=True), label_smoothing=0.1).backward()
        optimizer.step()
        schedule.step()
    inputs, labels = images.tensors("val", network.resolution)
    with torch.no_grad():
        answers = [module.eval()(part.to(device).float()).argmax(1).cpu() for part in inputs.split(BATCH)]
    return float((torch.cat(answers) == labels).float().mean())


def ours(jobs: list[TrainJob], store: FolderStore) -> list[float]:
    accuracies, running = [], set()
    with closing(Pool(trainer_devices(), TRAINER_KINDS)) as pool:
        while jobs or running:
            while jobs and pool.has_room:
                running.add(pool.submit(jobs.pop(), store, f"jobs/{len(jobs)}", math.inf))
            ended, running = wait(running, return_when=FIRST_COMPLETED)
            for future in ended:
                pool.release(future)
                accuracies.append(future.result().val.value)
    return accuracies


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--networks", type=int, default=4)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data = import_dataset(asked.data, store := FolderStore(Path(folder)))
        networks = [n.replace(resolution=data.resolution) for n in sampled_networks("small", data, asked.networks)]
        recipe, device = default_recipe(data).replace(batch_size=BATCH), trainer_devices(1)[0]
        jobs = [TrainJob(architecture=n, data=data, recipe=recipe, epochs=asked.epochs) for n in networks]
        sides = {
            "ours": lambda: ours(jobs, store),
            "plain": lambda: [plain(n, PlainLoop(Dataset(data, store)), asked.epochs, device) for n in networks],
        }
        for name, side in sides.items():
            started = time.perf_counter()
            print(f"{name} on {device}: {fmean(side()):.1%} in {time.perf_counter() - started:.1f} s", flush=True)


if __name__ == "__main__":
    main()
