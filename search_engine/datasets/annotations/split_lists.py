"""The splits that a dataset's own files give: VOC's ImageSets, Darknet's lists of images, and data.yaml."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from search_engine.datasets.annotations.found import Found, lines_of, with_suffix
from search_engine.datasets.annotations.pairing import Images, telling_folders
from search_engine.datasets.annotations.yolo import read_settings
from search_engine.datasets.dataset import SPLITS, Split
from search_engine.datasets.finder import cell_parts
from search_engine.datasets.listing import SPLIT_NAMES, split_named
from search_engine.datasets.sources import File
from search_engine.errors import InputError


def _under(place: str, files: list[File]) -> list[File]:
    """The files at or below a path, which may begin with the folders of its writer's machine."""
    parts = tuple(part.casefold() for part in cell_parts(place))
    for start in range(len(parts)):
        wanted = f"/{'/'.join(parts[start:])}/"
        if telling_folders(parts[start:]) and (found := [f for f in files if wanted in f"/{f.path.casefold()}/"]):
            return found
    return []


def _places(document: dict[str, Any]) -> Iterator[tuple[str, Split]]:
    for key, places in document.items():
        for place in places if isinstance(places, list) else [places]:
            if key in SPLIT_NAMES and isinstance(place, str):
                yield place, SPLIT_NAMES[key]


def _listed(file: File, split: Split, images: Images, found: Found) -> list[str]:
    """Nothing if it is not a list of images. VOC's lists for one class, with a flag after each name, are not."""
    lines: list[str] = []
    with suppress(InputError):
        lines = [line.split()[0] if line.endswith(".xml") else line for line in lines_of(file) if line]
    pairings = {line: images.listed(file, line.strip('"'), split) for line in lines}
    paths = [pairing.image.path for pairing in pairings.values() if not isinstance(pairing, str)]
    if paths:
        found.used.add(file.path)
        for line, reason in pairings.items():
            if isinstance(reason, str):
                found.skip(f"{file.path}, {line}", reason)
    return paths


def given_splits(files: list[File], images: Images, found: Found) -> dict[str, Split]:
    """By the image's path."""
    texts = [file for file in with_suffix(files, ".txt") if file.path not in found.used]
    # Beside Main, ImageSets has the splits of other tasks.
    texts = [file for file in texts if "ImageSets" not in file.parts[-3:-2] or file.parts[-2] == "Main"]
    lists = {file: split for file in texts if (split := split_named(file.parts[-1].replace("trainval", "train")))}
    splits: dict[str, Split] = {}
    for settings, document in read_settings(files):
        found.used.add(settings.path)
        # One place given for several splits is the first one's, or the model would be graded on what it has seen.
        for place, split in sorted(_places(document), key=lambda pair: -SPLITS.index(pair[1])):
            lists |= dict.fromkeys(_under(place, texts) if place.endswith(".txt") else [], split)
            splits |= {image.path: split for image in _under(place, images.files)}
    members = {file: set(_listed(file, split, images, found)) for file, split in lists.items()}
    for file in sorted(lists, key=lambda file: SPLITS.index(lists[file])):
        splits |= dict.fromkeys(members[file], lists[file])
    own = [paths for file, paths in members.items() if "trainval" not in file.parts[-1]]
    if twice := sum(map(len, own)) - len(set().union(*own)):
        found.notes.append(
            f"Images in more than one split list: {twice:,}. Each is in the last of train, val and test."
        )
    if any(members.values()) and (left := {image.pairing.image.path for image in found.images} - splits.keys()):
        found.notes.append(f"Labelled images in no split list, and so used for training: {len(left):,}.")
    return splits
