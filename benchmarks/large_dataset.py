"""Import and one epoch from disk, at one and ten times a zip of photos: python -m benchmarks.large_dataset ZIP"""

import argparse
import io
import multiprocessing
import os
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

from search_engine.architecture.spec import Architecture, Head, Stage, Stem
from search_engine.datasets.dataset import DatasetInfo
from search_engine.datasets.importing import import_dataset
from search_engine.store import FolderStore
from search_engine.workplace import Workplace


def enlarge(source: Path, target: Path, times: int) -> Path:
    """Each copy is rolled by another amount, so that the import does not take it for a duplicate."""
    with zipfile.ZipFile(source) as photos, zipfile.ZipFile(target, "w") as copies:
        for name in (name for name in photos.namelist() if name.lower().endswith(".jpg")):
            pixels = np.asarray(Image.open(photos.open(name)))
            for copy in range(times):
                content = io.BytesIO()
                Image.fromarray(np.roll(pixels, copy * pixels.shape[1] // times, 1)).save(content, "jpeg", quality=85)
                copies.writestr(f"{name[:-4]}-{copy}.jpg", content.getvalue())
    return target


def one_epoch(info: DatasetInfo, store: FolderStore) -> None:
    from search_engine.training.loop import prepare_process, train
    from search_engine.training.recipes import default_recipe
    from search_engine.training.spec import TrainJob

    prepare_process(1)
    stages = [Stage(block="conv", width=width, layers=1, stride=2) for width in (16, 32)]
    network = Architecture(
        resolution=(32, 32), classes=len(info.classes), stem=Stem(width=8), stages=stages, head=Head(width=64)
    )
    train(TrainJob(architecture=network, data=info, recipe=default_recipe(info), epochs=1), Workplace(store, "job"))


def _measured(work: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    """Memory leaves out mapped files, whose pages the system drops when it needs the room."""
    process, sizes, ended = psutil.Process(), [0], threading.Event()

    def watch() -> None:
        while not ended.wait(0.02):
            memory = process.memory_info()
            sizes.append(memory.rss - memory.shared)

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.monotonic(), time.process_time()
    result = work(*arguments)
    ended.set()
    return result, f"{time.monotonic() - wall:.1f} s, {time.process_time() - cpu:.1f} CPU s, {max(sizes) / 1e6:.0f} MB"


def in_new_process(work: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, *arguments).result()


def drop_from_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    source = parser.parse_args().data
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            store = FolderStore(Path(folder))
            archive = source if times == 1 else enlarge(source, Path(folder, "large.zip"), times)
            info, importing = in_new_process(import_dataset, archive, store)
            pixels = store.path(f"{info.folder}/pixels.bin")
            drop_from_cache(pixels)
            _, training = in_new_process(one_epoch, info, store)
            print(f"{times}×: {info.images:,} images, {pixels.stat().st_size / 1e9:.2f} GB decoded")
            print(f"  import: {importing}\n  epoch: {training}\n  load average: {os.getloadavg()[0]:.1f}", flush=True)


if __name__ == "__main__":
    main()
