"""Images in a folder for each class, with or without train, val and test folders."""

from collections import defaultdict
from itertools import islice

from search_engine.datasets.listing import SPLIT_NAMES, Listing, split_named
from search_engine.datasets.sources import File
from search_engine.errors import InputError


def _branching_depth(files: list[File], depth: int) -> int:
    """Step through wrapper folders, to the first level that has several."""
    while len(_subfolders(files, depth)) == 1:
        depth += 1
    return depth


def _subfolders(files: list[File], depth: int) -> set[str]:
    return {file.parts[depth] for file in files if len(file.parts) > depth + 1}


def _by_folder(files: list[File], depth: int, listing: Listing) -> dict[str, list[File]]:
    folders = defaultdict(list)
    for file in files:
        if len(file.parts) > depth + 1:
            folders[file.parts[depth]].append(file)
        else:
            listing.skip(file.path, "not in a class folder")
    return folders


def _are_splits(folders: dict[str, list[File]], depth: int) -> bool:
    """Whether these folders are splits that hold classes. "train" beside "car" and "bus" is a class."""
    named = [split_named(name) for name in folders]
    if all(named) and len(set(named)) > 1:
        return True
    trains = [files for name, files in folders.items() if split_named(name) == "train"]
    if not trains:
        return False
    inner = _subfolders(trains[0], _branching_depth(trains[0], depth + 1))
    others_are_flat = not any(_subfolders(files, depth + 1) for name, files in folders.items() if not split_named(name))
    return len(inner) > 1 and ("val" in named or "test" in named or others_are_flat)


def _class_depth(files: list[File], depth: int, known: set[str]) -> int:
    """Step through wrappers such as train/train/cat and test/images/cat, but not through a split's only class."""
    while len(names := _subfolders(files, depth)) == 1 and names.pop().casefold() not in known:
        if not _subfolders(files, depth + 1):
            break
        depth += 1
    return depth


def _add_split_folders(folders: dict[str, list[File]], depth: int, listing: Listing) -> None:
    trained: set[str] = set()
    for name in sorted(folders, key=lambda name: split_named(name) != "train"):
        split = split_named(name)
        classes = _by_folder(folders[name], _class_depth(folders[name], depth + 1, trained), listing)
        names = set(map(str.casefold, classes))
        if split == "train":
            trained |= names
        for label, members in classes.items():
            for file in members:
                if not split:
                    listing.skip(file.path, "outside the train, val and test folders")
                elif trained and not names & trained:  # test/unknown/1.jpg
                    listing.skip(file.path, f"no folder in {name} is a class of the training images")
                else:
                    listing.add(file, label, split)
    if not trained:
        found = ", ".join(folders)
        raise InputError(
            f"The folders {found} are splits, but there is no train folder that holds a folder for each class. "
            "Add those, or a CSV of labels.",
            "data",
        )


def read_class_folders(images: list[File]) -> Listing:
    listing = Listing()
    depth = _branching_depth(images, 0)
    if not _subfolders(images, depth):
        depth = max(0, depth - 1)  # one class, which the import then names in its refusal
    folders = _by_folder(images, depth, listing)
    if _are_splits(folders, depth):
        _add_split_folders(folders, depth, listing)
        return listing
    for label, members in folders.items():
        for file in members:
            listing.add(file, label, SPLIT_NAMES.get(file.parts[depth + 1].lower()))  # cat/train/1.jpg
    nested = (
        f"The class “{label}” includes its subfolders, such as “{min(inner)}”."
        for label, members in folders.items()
        if (inner := [name for name in _subfolders(members, depth + 1) if name.lower() not in SPLIT_NAMES])
    )
    listing.notes += islice(nested, 3)
    return listing
