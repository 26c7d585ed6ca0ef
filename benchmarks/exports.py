"""A fine-tuned MobileNetV3-Small in all six files, and under other resizing: python -m benchmarks.exports DATA"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from search_engine.agent.timing import time_model
from search_engine.architecture.presets import PRESETS
from search_engine.datasets.dataset import Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.datasets.reading import read_listing
from search_engine.datasets.sources import open_files
from search_engine.export.bundle import Bundle
from search_engine.export.exporting import export
from search_engine.export.files import model_file
from search_engine.export.spec import ExportJob
from search_engine.latency.spec import RUNTIME_OF, Target
from search_engine.standalone import load_model
from search_engine.store import FolderStore
from search_engine.training.loop import prepare_process, train
from search_engine.training.recipes import default_recipe
from search_engine.training.spec import TrainJob
from search_engine.workplace import Workplace

PRESET = "mobilenet-v3-small"
FILTERS = ("bilinear", "nearest", "bicubic", "box", "lanczos", "bilinear without antialiasing")
FULL_SIZE = 100_000


def resized(image: Image.Image, side: int, how: str) -> np.ndarray:
    if how.upper() in Image.Resampling.__members__:
        return np.asarray(image.resize((side, side), Image.Resampling[how.upper()]))
    pixels = torch.tensor(np.asarray(image)).permute(2, 0, 1)[None].float()
    return torch.nn.functional.interpolate(pixels, (side, side), mode="bilinear")[0].permute(1, 2, 0).round().numpy()


def print_filters(model: bytes, source: Path, data: Dataset, side: int, scratch: Path) -> None:
    """From the original files, as a user's code would go."""
    run, test = load_model(model, threads=1), data.indices("test")
    with open_files(source, scratch) as files:
        items = {item.path: item for item in read_listing(files, scratch).items}
        images = (items[data.audit.paths[at]].load(FULL_SIZE) for at in test)
        answers = [run(np.stack([resized(image, side, how) for how in FILTERS])).argmax(1) for image in images]
    for how, accuracy in zip(FILTERS, np.mean(answers == data.labels[test, None], axis=0), strict=True):
        print(f"| {how} | {accuracy:.1%} |")


def print_presets(side: int) -> None:
    """The quickest run is taken, as the one least disturbed by other programs."""
    targets = [Target(runtime=runtime, precision=each) for runtime in RUNTIME_OF.values() for each in ("fp32", "int8")]
    print("\n| Preset |", *(f"{target.format} {target.precision} |" for target in targets))
    for name in ("mobilenet-v2", PRESET, "efficientnet-b0", "resnet-18"):
        architecture = PRESETS[name].replace(resolution=(side, side))
        timings = (time_model(model_file(architecture, None, target), target.plain()) for target in targets)
        print(f"| `{name}` |", *(f"{min(timing['samples_ms']):.2f} |" for timing in timings))


def main(source: Path, side: int, epochs: float, seed: int, store: FolderStore) -> None:
    info = import_dataset(source, store)
    prepare_process(1)
    network = {
        "architecture": PRESETS[PRESET].replace(resolution=(side, side), classes=len(info.classes)),
        "data": info,
    }
    recipe = default_recipe(info, pretrained=True)
    trained = train(
        TrainJob(**network, recipe=recipe, epochs=epochs, seed=seed, pretrained=PRESET), Workplace(store, "t")
    )
    print("| File | Validation | Test | Agreement | MB | ms | Faithful | CPU-seconds | Repairs |")
    print(f"| torch | {trained.val.value:.1%} | {trained.test.value:.1%} |")
    for target in (Target(runtime=r, precision=p) for r in RUNTIME_OF.values() for p in ("fp32", "fp16", "int8")):
        started = time.process_time()
        made = export(ExportJob(**network, trained=trained, target=target, latency_ms=None), Workplace(store, "e"))
        print(
            f"| {target.format} {target.precision} | {made.val.value:.1%} | {made.test.value:.1%} "
            f"| {made.agreement:.1%} | {made.size_bytes / 1e6:.2f} | {made.measured.latency_ms:.2f} | {made.faithful} "
            f"| {time.process_time() - started:.1f} | {' '.join(made.repairs)} |"
        )
    print("\n| Filter | Test accuracy of the fp32 ONNX file |")
    print_filters(
        Bundle(store.path(made.bundle)).read("model.onnx"), source, Dataset(info, store), side, store.scratch()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--side", type=int, default=128)
    parser.add_argument("--epochs", type=float, default=4)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(given.data, given.side, given.epochs, given.seed, FolderStore(Path(folder)))
    print_presets(given.side)
