"""Images in a folder for each class, with or without train, val and test folders."""

from collections import defaultdict

from search_engine.datasets.dataset import Split
from search_engine.datasets.listing import SPLIT_NAMES, Listing, is_image
from search_engine.datasets.sources import File


def _branching_depth(files: list[File], depth: int) -> int:
    """Step through wrapper folders, to the first level that has several."""
    while len({file.parts[depth] for file in files if len(file.parts) > depth + 1}) == 1:
        depth += 1
    return depth


def _split_of(folder: str) -> Split | None:
    # Also "seg_train" and "Test set".
    words = folder.lower().replace("_", " ").replace("-", " ").split()
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)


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
    trains = [files for name, files in folders.items() if _split_of(name) == "train"]
    if not trains:
        return False
    classes_at = _branching_depth(trains[0], depth + 1)
    inner = {file.parts[classes_at] for file in trains[0] if len(file.parts) > classes_at + 1}
    held_out = any(_split_of(name) in ("val", "test") for name in folders)
    others_are_flat = all(
        len(file.parts) == depth + 2 for name, files in folders.items() if not _split_of(name) for file in files
    )
    return len(inner) > 1 and (held_out or others_are_flat)


def _add_split_folders(folders: dict[str, list[File]], depth: int, listing: Listing) -> None:
    for name, files in folders.items():
        split = _split_of(name)
        # Archives often repeat the folder: train/train/cat.
        repeated = all(file.parts[depth + 1] == name for file in files)
        for label, members in _by_folder(files, depth + 1 + repeated, listing).items():
            for file in members:
                if split:
                    listing.add(file, label, split)
                else:
                    listing.skip(file.path, "outside the train, val and test folders")


def read_class_folders(files: list[File]) -> Listing:
    listing = Listing()
    for file in files:
        if not is_image(file):
            listing.skip(file.path, "not an image file")
    files = [file for file in files if is_image(file)]
    depth = _branching_depth(files, 0)
    if not any(len(file.parts) > depth + 1 for file in files):
        depth = max(0, depth - 1)  # one class, which the import then names in its refusal
    folders = _by_folder(files, depth, listing)
    if _are_splits(folders, depth):
        _add_split_folders(folders, depth, listing)
        return listing
    for label, members in folders.items():
        for file in members:
            inner = file.parts[depth + 1].lower()  # cat/train/1.jpg
            listing.add(file, label, SPLIT_NAMES.get(inner))
    return listing
