"""Read a dataset once: decode it, find its duplicates, split it and store it."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from search_engine.datasets import limits
from search_engine.datasets.arrays import read_arrays
from search_engine.datasets.class_folders import read_class_folders
from search_engine.datasets.dataset import SPLITS, Audit, DatasetInfo
from search_engine.datasets.duplicates import group_duplicates, members_of, sketch
from search_engine.datasets.listing import Item, Listing
from search_engine.datasets.sources import File, open_files
from search_engine.datasets.splits import UNASSIGNED, complete_splits
from search_engine.errors import InputError
from search_engine.machine import usable_cores
from search_engine.store import Store

# Images are kept at their usual size, or at this one if they are larger: enough for a zoomed crop at 224 px.
MAX_KEPT_SIDE = 288
_MIN_KEPT_SIDE = 8
_SIZE_SAMPLE = 48
_BATCH = 256

Progress = Callable[[float], None]


@dataclass
class _Decoded:
    items: list[Item]
    sketches: np.ndarray
    resolution: tuple[int, int]
    grey: bool


def _read(files: list[File], scratch: Path) -> Listing:
    if files and all(file.path.endswith(".npy") for file in files):
        return read_arrays(files, scratch)
    return read_class_folders(files)


def _load(item: Item) -> Image.Image | InputError:
    try:
        return item.load(2 * MAX_KEPT_SIDE)
    except InputError as error:
        return error


def _size(item: Item) -> tuple[int, int] | None:
    image = _load(item)
    return None if isinstance(image, InputError) else (image.height, image.width)


def _kept_resolution(items: list[Item], pool: ThreadPoolExecutor) -> tuple[int, int]:
    sizes = [size for size in pool.map(_size, items[:: len(items) // _SIZE_SAMPLE + 1]) if size]
    usual = np.median(sizes, axis=0) if sizes else np.full(2, MAX_KEPT_SIDE)
    scale = min(1, MAX_KEPT_SIDE / np.sqrt(usual.prod()))
    height, width = np.clip(np.round(usual * scale), _MIN_KEPT_SIDE, 1024).astype(int).tolist()
    return height, width


def _decode_all(items: list[Item], size: tuple[int, int]) -> list[tuple[np.ndarray, np.ndarray] | InputError]:
    def shrink(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
        # Lanczos blurs least, so that a later resize to a model's input is close to one from the original.
        return np.asarray(image.resize(size, Image.Resampling.LANCZOS)), sketch(image)

    return [image if isinstance(image, InputError) else shrink(image) for image in map(_load, items)]


def _decode(listing: Listing, target: Path, progress: Progress) -> _Decoded:
    """Write the RGB pixels of every readable image, and move the others to the skipped list."""
    kept, sketches, grey, cores = [], [], True, usable_cores()
    with ThreadPoolExecutor(cores) as pool, target.open("wb") as output:
        height, width = _kept_resolution(listing.items, pool)
        needed, free = len(listing.items) * height * width * 3, shutil.disk_usage(target.parent).free
        if needed > free:
            raise InputError(f"The decoded images need {needed:,} bytes, and the disk has {free:,} free.", "data")
        for start in range(0, len(listing.items), _BATCH):
            progress(start / len(listing.items))
            batch = listing.items[start : start + _BATCH]
            share = -(-len(batch) // cores)
            shares = [batch[at : at + share] for at in range(0, len(batch), share)]
            results = [
                result for part in pool.map(partial(_decode_all, size=(width, height)), shares) for result in part
            ]
            for item, result in zip(batch, results, strict=True):
                if isinstance(result, InputError):
                    listing.skip(item.path, str(result))
                    continue
                pixels, small = result
                grey = grey and bool((pixels == pixels[..., :1]).all())
                output.write(pixels.data)
                kept.append(item)
                sketches.append(small)
    return _Decoded(kept, np.array(sketches), (height, width), grey)


def _class_names(listing: Listing, items: list[Item]) -> list[str]:
    present = {item.label for item in items}
    if len(present) < 2:
        found = f"only the class {present.pop()!r}" if present else "no labelled image"
        skipped = listing.skipped
        why = f" {len(skipped):,} skipped, such as {skipped[0].path}: {skipped[0].reason}." if skipped else ""
        raise InputError(
            f"The dataset has {found}. It needs a folder of images for each of two or more classes.{why}", "data"
        )
    limits.check_limit(len(present), limits.MAX_CLASSES, "classes")

    def natural(name: str) -> tuple[list[int | str], str]:
        return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))], name

    listed = [name for name in dict.fromkeys(listing.classes) if name in present]
    return listed + sorted(present - set(listed), key=natural)


def _audit(listing: Listing, items: list[Item], labels: np.ndarray, splits: np.ndarray, groups: np.ndarray) -> Audit:
    duplicates = [tuple(members.tolist()) for members in members_of(groups) if len(members) > 1]
    return Audit(
        paths=tuple(item.path for item in items),
        skipped=tuple(sorted(listing.skipped, key=lambda entry: entry.path)),
        duplicates=tuple(duplicates),
        conflicts=tuple(group for group in duplicates if len(set(labels[list(group)])) > 1),
        leaks=tuple(group for group in duplicates if len(set(splits[list(group)])) > 1),
    )


def _keep_one_channel(rgb: Path) -> Path:
    grey = rgb.with_suffix(".grey")
    with rgb.open("rb") as source, grey.open("wb") as target:
        while chunk := source.read(3 << 20):
            target.write(chunk[::3])
    return grey


def import_dataset(path: Path, store: Store, progress: Progress = lambda done: None) -> DatasetInfo:
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}.", "data")
    with tempfile.TemporaryDirectory(dir=store.scratch()) as folder:
        scratch = Path(folder)
        pixels = scratch / "pixels.rgb"
        with open_files(path, scratch) as files:
            listing = _read(files, scratch)
            decoded = _decode(listing, pixels, progress)
        items = decoded.items
        classes = _class_names(listing, items)
        number_of = {name: number for number, name in enumerate(classes)}
        labels = np.array([number_of[item.label] for item in items], np.int64)
        given = np.array([SPLITS.index(item.split) if item.split else UNASSIGNED for item in items])
        groups = group_duplicates(decoded.sketches)
        splits = complete_splits(given, labels, groups)
        counts = {name: np.bincount(labels[splits == at], minlength=len(classes)) for at, name in enumerate(SPLITS)}
        for name, by_class in counts.items():
            if not by_class.any():
                raise InputError(
                    f"No images are left for the {name} split: a class needs three or more different images.", "data"
                )
        audit = _audit(listing, items, labels, splits, groups).model_dump_json().encode()
        if decoded.grey:
            pixels = _keep_one_channel(pixels)
        with pixels.open("rb") as content:
            checksum = hashlib.file_digest(content, "sha256")
        checksum.update(repr((classes, decoded.resolution)).encode() + labels.tobytes() + splits.tobytes() + audit)
        info = DatasetInfo(
            key=checksum.hexdigest()[:24],
            classes=tuple(classes),
            resolution=decoded.resolution,
            channels=1 if decoded.grey else 3,
            counts={name: tuple(by_class.tolist()) for name, by_class in counts.items()},
        )
        with store.writing(f"{info.folder}/pixels.bin") as target:
            shutil.move(pixels, target)
    with store.writing(f"{info.folder}/index.npz") as target, target.open("wb") as output:
        np.savez(output, labels=labels, splits=splits)
    with store.writing(f"{info.folder}/audit.json") as target:
        target.write_bytes(audit)
    return info
