"""The by-hand route: pretrained MobileNetV2, fine-tuned in plain PyTorch at the largest resolution that fits.

python -m benchmarks.by_hand DATA [--target-ms 2] [--minutes 10]

It gets the product's splits and decoded images, so it spends none of its time on reading files. Its pace is timed
first, on all cores, and each run then takes the steps that fit the minutes. Finding the resolution and the learning
rate is not counted against it.
"""

import argparse
import math
import random
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from search_engine.agent.timing import time_model
from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Architecture
from search_engine.backends.timm_weights import pretrained_weights
from search_engine.backends.torch_module import GraphModule
from search_engine.datasets.dataset import Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.export.files import model_file
from search_engine.latency.spec import Measured, Target
from search_engine.store import FolderStore

BATCH = 32
RATES = (2e-4, 6e-4, 2e-3)
TUNING_SHARE = 1 / 6


def mobilenet_v2(side: int, classes: int) -> Architecture:
    return PRESETS["mobilenet-v2"].replace(resolution=(side, side), classes=classes)


def largest_side_that_fits(classes: int, target_ms: float) -> int:
    for side in range(320, 31, -16):
        timing = Measured(**time_model(model_file(mobilenet_v2(side, classes)), Target().plain(), thorough=True))
        if timing.latency_ms <= target_ms:
            print(f"{side} px, {timing.latency_ms:.2f} ms", flush=True)
            return side
    raise SystemExit("MobileNetV2 does not fit this target.")


def random_crop(pixels: np.ndarray, side: int) -> np.ndarray:
    image = Image.fromarray(pixels.squeeze()).convert("RGB")
    area, aspect = random.uniform(0.4, 1), math.exp(random.uniform(-0.29, 0.29))
    width, height = image.width * min(1, (area * aspect) ** 0.5), image.height * min(1, (area / aspect) ** 0.5)
    left, top = random.random() * (image.width - width), random.random() * (image.height - height)
    crop = np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, (left, top, left + width, top + height)))
    return crop[:, ::-1] if random.random() < 0.5 else crop


def as_tensor(pixels: np.ndarray, plain: bool = False) -> torch.Tensor:
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2).float()
    return images.contiguous() if plain else images


def fine_tune(
    architecture: Architecture, data: Dataset, rate: float, steps: int, seed: int, plain: bool = False
) -> Iterator[GraphModule]:
    """Yields the module after each step. Channels-last is the same training as `plain`, only sooner done."""
    random.seed(seed)
    torch.manual_seed(seed)
    module = GraphModule(build_graph(architecture))
    module.load_weights({k: v for k, v in pretrained_weights("mobilenet-v2").items() if not k.startswith("logits")})
    optimizer = torch.optim.AdamW(module.parameters(), rate)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, steps, pct_start=0.1, cycle_momentum=False)
    train = data.indices("train").tolist()
    order = (index for _ in range(steps) for index in random.sample(train, len(train)))
    for _ in range(steps):
        batch = list(islice(order, BATCH))
        images = as_tensor(
            np.stack([random_crop(data.pixels[index], architecture.resolution[0]) for index in batch]), plain
        )
        loss = torch.nn.functional.cross_entropy(
            module(images), torch.from_numpy(data.labels[batch]), label_smoothing=0.1
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        yield module


def accuracy(architecture: Architecture, data: Dataset, split: str, rate: float, steps: int, seed: int) -> float:
    *_, module = fine_tune(architecture, data, rate, steps, seed)
    batches = data.model_inputs(data.indices(split), architecture.resolution, 3, BATCH)
    with torch.no_grad():
        answers = torch.cat([module.eval()(as_tensor(pixels)).argmax(1) for pixels in batches])
    return float(np.mean(answers.numpy() == data.labels[data.indices(split)]))


def steps_in(minutes: float, architecture: Architecture, data: Dataset) -> int:
    ends = [time.monotonic() for _ in fine_tune(architecture, data, RATES[0], 40, 0, plain=True)]
    return int(60 * minutes / np.median(np.diff(ends)))


def tuned_rate(architecture: Architecture, data: Dataset, steps: int) -> float:
    scores = {rate: accuracy(architecture, data, "val", rate, int(steps * TUNING_SHARE), 0) for rate in RATES}
    print("validation accuracy by learning rate:", scores, flush=True)
    return max(scores, key=scores.get)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--target-ms", type=float, default=2)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    for name, kind in (("side", int), ("steps", int), ("rate", float)):
        parser.add_argument(f"--{name}", type=kind, help="as an earlier run found it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = FolderStore(Path(folder))
        data = Dataset(import_dataset(arguments.data, store), store)
        classes = len(data.info.classes)
        architecture = mobilenet_v2(arguments.side or largest_side_that_fits(classes, arguments.target_ms), classes)
        steps = arguments.steps or steps_in(arguments.minutes, architecture, data)
        print(f"{steps} steps, {steps * BATCH / data.info.size('train'):.1f} epochs", flush=True)
        rate = arguments.rate or tuned_rate(architecture, data, steps)
        for seed in arguments.seeds:
            print(
                f"seed {seed}: test accuracy {accuracy(architecture, data, 'test', rate, steps, seed):.4f}", flush=True
            )


if __name__ == "__main__":
    main()
