"""Images and labels as arrays in an npz file."""

import re
import shutil
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from search_engine.datasets import limits
from search_engine.datasets.dataset import Split
from search_engine.datasets.images import from_pixels
from search_engine.datasets.listing import SPLIT_NAMES, Item, Listing
from search_engine.datasets.sources import ARCHIVE_ERRORS, File, printable
from search_engine.errors import InputError
from search_engine.standalone import as_rgb

# Resampling leaves floats a little outside 0 to 1. Floats that end well above 1 and far below 255 are on neither scale.
_OVERSHOOT, _LEAST_WHITE = 0.25, 8
# Each is matched with an array's whole name, less its split. `np.savez(file, x, y)` writes arr_0 and arr_1.
_ROLES = {
    "images": re.compile(r"x|x?(data|(image|img)s?(data)?)|arr0"),
    "labels": re.compile(r"y|\w*(label|target)s?|(class|label)ids?|ydata|arr1"),
    "classes": re.compile(r"classes|(class|label|target)?names"),
}


def _map_array(file: File, target: Path) -> np.ndarray:
    limits.check_room(file.size, target.parent, file.path)
    try:
        with file.open() as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return np.load(target, mmap_mode="r")
    except (*ARCHIVE_ERRORS, ValueError) as error:
        raise InputError(printable(f"{file.path} cannot be read as numbers or text: {error}"), "data") from None


def _channels_last(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images[..., None]
    if images.ndim == 4 and images.shape[3] in (1, 3, 4):
        return images
    if images.ndim == 4 and images.shape[1] in (1, 3, 4):
        return images.transpose(0, 2, 3, 1)
    raise InputError(f"The images have the shape {images.shape}; it must be [N, height, width(, channels)].", "data")


def _white_level(arrays: list[np.ndarray]) -> float:
    """One scale for all splits: 1, 255 or 65535."""
    if any(array.dtype.kind not in "buif" for array in arrays):
        raise InputError("The images must be numbers.", "data")
    low, high = np.min([array.min() for array in arrays]), np.max([array.max() for array in arrays])
    if low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return 1
    if low >= 0 and high <= 255:
        if high < _LEAST_WHITE and any(array.dtype.kind == "f" for array in arrays):
            raise InputError(f"The pixel values end at {high:g}; they must be 0 to 255, or 0 to 1.", "data")
        return 255
    if all(array.dtype == np.uint16 for array in arrays):
        return 65535
    raise InputError(f"The pixel values run from {low:g} to {high:g}; they must be 0 to 255, or 0 to 1.", "data")


def _image(images: np.ndarray, index: int, white: float, _least_side: int | None) -> Image.Image:
    pixels = np.rint(images[index] * (255 / white)).clip(0, 255).astype(np.uint8)
    return as_rgb(from_pixels(pixels))


def _label_names(labels: np.ndarray, classes: list[str]) -> list[str]:
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and labels.dtype.kind in "buif" and np.allclose(labels.sum(1), 1):
        labels = labels.argmax(1)
    if labels.ndim != 1:
        raise InputError(f"The labels have the shape {labels.shape}; each image needs one label.", "data")
    if labels.dtype.kind in "SU":
        return _text(labels)
    if labels.dtype.kind not in "buif" or not np.all(np.isfinite(labels) & (labels == np.round(labels))):
        raise InputError("The labels must be whole numbers or text.", "data")
    numbers = labels.astype(np.int64)
    if classes and not 0 <= numbers.min() <= numbers.max() < len(classes):
        raise InputError(f"With {len(classes)} class names, the labels must run from 0 to {len(classes) - 1}.", "data")
    return [classes[number] if classes else str(number) for number in numbers.tolist()]


def _text(array: np.ndarray) -> list[str]:
    values = array.ravel().tolist()
    return [printable(v.decode(errors="backslashreplace") if isinstance(v, bytes) else str(v)) for v in values]


def _by_role(files: list[File]) -> dict[tuple[str, Split | None], File]:
    found = defaultdict(list)
    for file in files:
        words = re.split(r"[_\W]+", file.parts[-1].removesuffix(".npy").lower())
        split = next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)
        name = "".join(word for word in words if word not in SPLIT_NAMES)
        if role := next((role for role, pattern in _ROLES.items() if pattern.fullmatch(name)), None):
            found[role, split].append(file)
    for (role, _), (first, *others) in found.items():
        if others:
            raise InputError(f"Both {first.path} and {others[0].path} could hold the {role}. Keep one.", "data")
    return {key: candidates[0] for key, candidates in found.items()}


def read_arrays(files: list[File], scratch: Path) -> Listing:
    """Reads `images` and `labels`, or pairs such as `x_train` and `y_train`, and `classes` if it is there."""
    roles = enumerate(_by_role(files).items())
    arrays = {key: _map_array(file, scratch / f"{number}.npy") for number, (key, file) in roles}
    splits = [split for role, split in arrays if role == "images" and arrays[role, split].size]
    if not splits or any(("labels", split) not in arrays for split in splits):
        found = ", ".join(file.path.removesuffix(".npy") for file in files)
        raise InputError(
            f"An npz file needs `images` and `labels`, or `x_train` and `y_train`. It has {found}.", "data"
        )
    listing = Listing(classes=_text(arrays.get(("classes", None), np.array([]))))
    white = _white_level([arrays["images", split] for split in splits])
    for split in splits:
        images = _channels_last(np.asarray(arrays["images", split]))
        limits.check_limit(images.shape[1] * images.shape[2], limits.MAX_PIXELS, "pixels in an image")
        limits.check_limit(len(listing.items) + len(images), limits.MAX_FILES, "images")
        labels = arrays["labels", split]
        if labels.shape[:1] != images.shape[:1]:
            raise InputError(f"There are {len(images):,} images, but the labels have the shape {labels.shape}.", "data")
        for index, label in enumerate(_label_names(labels, listing.classes)):
            load = partial(_image, images, index, white)
            listing.items.append(Item(f"{split or 'images'}[{index}]", label, split, load))
    return listing
