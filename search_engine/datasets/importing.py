"""Read a dataset once: decode it, find its duplicates, split it and store it."""

import hashlib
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
from search_engine.datasets.audit import Audit
from search_engine.datasets.classes import merge_spellings
from search_engine.datasets.dataset import SPLITS, DatasetInfo
from search_engine.datasets.duplicates import members_of, sketch
from search_engine.datasets.listing import Item, Listing
from search_engine.datasets.reading import is_table, read_listing
from search_engine.datasets.sources import open_files, printable
from search_engine.datasets.splits import UNASSIGNED, complete_splits
from search_engine.datasets.truth import Classes, Objects
from search_engine.errors import InputError
from search_engine.machine import usable_cores
from search_engine.store import Store

# Images are kept at their usual size, or at this one if they are larger: enough for a zoomed crop at 224 px.
MAX_KEPT_SIDE = 288
# Objects are smaller than the images that they are in.
MAX_KEPT_SIDE_WITH_BOXES = 512
_MIN_KEPT_SIDE = 8
_SIZE_SAMPLE = 48
_BATCH = 256
_STRAY_COLOURED = 5

Progress = Callable[[float], object]


@dataclass
class _Decoded:
    items: list[Item]
    sketches: np.ndarray
    resolution: tuple[int, int]
    grey: bool


def _load(item: Item, most_side: int) -> Image.Image | InputError:
    try:
        return item.load(2 * most_side)
    except InputError as error:
        return error


def _size(item: Item, most_side: int) -> tuple[int, int] | None:
    image = _load(item, most_side)
    return None if isinstance(image, InputError) else (image.height, image.width)


def _kept_resolution(items: list[Item], pool: ThreadPoolExecutor, most_side: int) -> tuple[int, int]:
    step = (len(items) // _SIZE_SAMPLE + 1) | 1  # odd, as photos may alternate with their thumbnails
    sizes = [size for size in pool.map(partial(_size, most_side=most_side), items[::step]) if size]
    # Thumbnails and icons must not cost the photos their detail.
    large = np.quantile([height * width for height, width in sizes] or [0], 0.75, method="higher")
    sizes = [(height, width) for height, width in sizes if height * width >= large / 4]
    usual = np.median(sizes, axis=0) if sizes else np.full(2, most_side)
    scale = min(1, most_side / np.sqrt(usual.prod()))
    height, width = np.clip(np.round(usual * scale), _MIN_KEPT_SIDE, 1024).astype(int).tolist()
    return height, width


def _decode_all(
    items: list[Item], size: tuple[int, int], most_side: int
) -> list[tuple[np.ndarray, np.ndarray] | InputError]:
    def shrink(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
        # Lanczos blurs least, so that a later resize to a model's input is close to one from the original.
        return np.asarray(image.resize(size, Image.Resampling.LANCZOS)), sketch(image)

    images = (_load(item, most_side) for item in items)
    return [image if isinstance(image, InputError) else shrink(image) for image in images]


def _decode(listing: Listing, target: Path, progress: Progress) -> _Decoded:
    """Write the RGB pixels of every readable image, and move the others to the skipped list."""
    kept, sketches, cores = [], [], usable_cores()
    coloured: list[str] = []
    most_side = MAX_KEPT_SIDE_WITH_BOXES if listing.has_boxes else MAX_KEPT_SIDE
    with ThreadPoolExecutor(cores) as pool, target.open("wb") as output:
        height, width = _kept_resolution(listing.items, pool, most_side)
        decode = partial(_decode_all, size=(width, height), most_side=most_side)
        limits.check_room(len(listing.items) * height * width * 3, target.parent, "the decoded dataset")
        for start in range(0, len(listing.items), _BATCH):
            progress(start / len(listing.items))
            batch = listing.items[start : start + _BATCH]
            share = -(-len(batch) // cores)
            shares = [batch[at : at + share] for at in range(0, len(batch), share)]
            results = [result for part in pool.map(decode, shares) for result in part]
            for item, result in zip(batch, results, strict=True):
                if isinstance(result, InputError):
                    listing.skip(item.path, str(result))
                    continue
                pixels, small = result
                if len(coloured) <= _STRAY_COLOURED and (pixels != pixels[..., :1]).any():
                    coloured.append(item.path)
                output.write(pixels.data)
                kept.append(item)
                sketches.append(small)
    if 0 < len(coloured) <= min(_STRAY_COLOURED, len(kept) / 10):
        listing.notes.append(f"All the images are kept in colour, though all are grey but {', '.join(coloured)}.")
    if lost := {item.label for item in listing.items} - {item.label for item in kept}:
        listing.notes += [f"“{label}” is left out: none of its images can be read." for label in sorted(lost)]
    return _Decoded(kept, np.array(sketches), (height, width), grey=not coloured)


def _audit(listing: Listing, items: list[Item], truth: Classes, splits: np.ndarray, groups: np.ndarray) -> Audit:
    duplicates = sorted(tuple(members.tolist()) for members in members_of(groups) if len(members) > 1)
    return Audit(
        paths=tuple(item.path for item in items),
        skipped=tuple(sorted(listing.skipped, key=lambda entry: entry.path)),
        duplicates=tuple(duplicates),
        conflicts=tuple(group for group in duplicates if truth.differ(group)),
        leaks=tuple(group for group in duplicates if len(set(splits[list(group)])) > 1),
        notes=listing.notes,
    )


def _keep_one_channel(rgb: Path) -> Path:
    grey = rgb.with_suffix(".grey")
    with rgb.open("rb") as source, grey.open("wb") as target:
        while chunk := source.read(3 << 20):
            target.write(chunk[::3])
    return grey


def import_dataset(path: Path, store: Store, progress: Progress = lambda done: None) -> DatasetInfo:
    """`path` is a folder, an archive, an npz file, or a CSV of labels with its images beside or below it."""
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}.", "data")
    with tempfile.TemporaryDirectory(dir=store.scratch()) as folder:
        scratch = Path(folder)
        pixels = scratch / "pixels.rgb"
        table_name = printable(path.name) if path.is_file() and is_table(path.name) else None
        with open_files(path.parent if table_name else path, scratch) as files:
            listing = read_listing(files, scratch, table_name)
            merge_spellings(listing)
            decoded = _decode(listing, pixels, progress)
        items = decoded.items
        truth = (Objects if listing.has_boxes else Classes)(listing, items)
        classes, labels = truth.names, truth.labels
        given = np.array([SPLITS.index(item.split) if item.split else UNASSIGNED for item in items])
        groups = truth.groups(decoded.sketches)
        splits = complete_splits(given, labels, groups)
        counts = {name: truth.counts(splits == at) for at, name in enumerate(SPLITS)}
        for name, by_class in counts.items():
            if not by_class.any():
                raise InputError(f"No images are left for the {name} split: {truth.shortage}.", "data")
        audit = dict(_audit(listing, items, truth, splits, groups).files())
        if decoded.grey:
            pixels = _keep_one_channel(pixels)
        with pixels.open("rb") as content:
            checksum = hashlib.file_digest(content, "sha256")
        checksum.update(repr((classes, decoded.resolution)).encode() + labels.tobytes() + splits.tobytes())
        checksum.update(b"".join([*audit.values(), *(array.tobytes() for array in truth.arrays.values())]))
        shape = (len(items), *decoded.resolution, 1 if decoded.grey else 3)
        info = DatasetInfo(
            key=checksum.hexdigest()[:24],
            classes=tuple(classes),
            resolution=decoded.resolution,
            channels=1 if decoded.grey else 3,
            counts={name: tuple(by_class.tolist()) for name, by_class in counts.items()},
            **truth.learn(np.memmap(pixels, np.uint8, "r", shape=shape), splits),
        )
        with store.writing(f"{info.folder}/pixels.bin") as target:
            shutil.move(pixels, target)
    with store.writing(f"{info.folder}/index.npz") as target, target.open("wb") as output:
        np.savez(output, labels=labels, splits=splits, allow_pickle=False, **truth.arrays)
    for part, lines in audit.items():
        with store.writing(f"{info.folder}/{part}") as target:
            target.write_bytes(lines)
    return info
