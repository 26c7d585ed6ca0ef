"""From a source's files to a listing of images with their boxes, if that is what it holds."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import PurePosixPath

from search_engine.datasets.annotations.coco import read_coco
from search_engine.datasets.annotations.found import Found, Labelled, with_suffix
from search_engine.datasets.annotations.frames import Frame, choose_frames, corners_of
from search_engine.datasets.annotations.pairing import Images, Pairing
from search_engine.datasets.annotations.split_lists import given_splits
from search_engine.datasets.annotations.voc import read_voc
from search_engine.datasets.annotations.yolo import read_yolo
from search_engine.datasets.class_folders import read_class_folders
from search_engine.datasets.dataset import SPLITS
from search_engine.datasets.images import Geometry, read_geometry
from search_engine.datasets.listing import UNLABELLED, Box, Listing, is_image
from search_engine.datasets.sources import ARCHIVE_ERRORS, File, printable
from search_engine.errors import InputError
from search_engine.machine import usable_cores

# Less than this many pixels across is a slip of the mouse.
_LEAST_SIDE = 0.5


def _has_class_folders(images: list[File]) -> bool:
    with suppress(InputError):
        return len({item.label for item in read_class_folders(images).items}) > 1
    return False


def _without_masks(images: list[File], found: Found) -> list[File]:
    """A mask has the name of a labelled image, in a folder that says what it holds."""
    labelled = {entry.pairing.image.path for entry in found.images}
    names = {PurePosixPath(path).stem for path in labelled}

    def is_mask(path: PurePosixPath) -> bool:
        return path.stem in names and any(word in str(path.parent).lower() for word in ("mask", "segmentation"))

    return [image for image in images if image.path in labelled or not is_mask(PurePosixPath(image.path))]


def _one_label_each(found: Found) -> dict[str, Labelled]:
    """By the image's path. all.json may repeat train.json, and an XML file may name an image that has its own."""

    def claim(labelled: Labelled) -> tuple[tuple[int, ...], int, int]:
        return labelled.pairing.fit, (None, *SPLITS).index(labelled.split), len(labelled.boxes)

    chosen: dict[str, Labelled] = {}
    for labelled in sorted(found.images, key=claim, reverse=True):
        first = chosen.setdefault(path := labelled.pairing.image.path, labelled)
        if [box[:3] for box in first.boxes] != [box[:3] for box in labelled.boxes]:
            found.skip(labelled.place, f"{path} has its boxes from {first.place}")
    return chosen


def _add_unlabelled(images: list[File], chosen: dict[str, Labelled], found: Found) -> None:
    # A folder in which few images have a label file is unfinished, or is a test split with its labels withheld.
    balance: Counter[tuple[str, ...]] = Counter()
    for image in images:
        balance[image.parts[:-1]] += 1 if image.path in chosen else -1
    empty = 0
    for image in images:
        if image.path in chosen:
            continue
        if image.path in found.spoilt:
            found.skip(image.path, "its labels cannot be used")
        elif found.missing_means_empty and balance[image.parts[:-1]] >= 0:
            chosen[image.path], empty = Labelled(Pairing(image, ()), image.path, [], relative=True), empty + 1
        else:
            found.skip(image.path, UNLABELLED)
    if empty:
        found.notes.append(f"Images with no label file, taken to show none of the classes as YOLO does: {empty:,}.")


def _geometry(labelled: Labelled) -> Geometry | str:
    try:
        with labelled.pairing.image.open() as content:
            return read_geometry(content)
    except InputError as error:
        return str(error)
    except ARCHIVE_ERRORS as error:
        return f"cannot be read: {error}"


def _placed(labelled: Labelled, frame: Frame, image: Geometry, listing: Listing) -> tuple[list[Box], bool]:
    """The boxes as shares of the upright image, and whether any was cut at its edge."""
    whole = frame.shares(corners_of(labelled))
    inside, boxes, cut = whole.clip(0, 1), [], False
    sound, seen = (((x[:, 2:] - x[:, :2]) * image.upright >= _LEAST_SIDE).all(1) for x in (whole, inside))
    overhangs = (abs(whole - inside) * (image.upright * 2) > 1.5).any(1)
    for box, corners, has_area, is_seen, hangs in zip(labelled.boxes, inside, sound, seen, overhangs, strict=True):
        if is_seen:
            boxes.append(box._replace(corners=tuple(corners.tolist())))
            cut |= hangs
        else:
            listing.skip(printable(box.place), "the box is outside the image" if has_area else "the box has no area")
    return boxes, cut


def _keep_usable_splits(listing: Listing) -> None:
    boxed = {item.split or "train" for item in listing.items if item.boxes}
    for item in listing.items:
        if boxed and (item.split or "train") not in boxed:
            listing.skip(item.path, f"no image of the {item.split or 'train'} split has a box")
    listing.items = [item for item in listing.items if (item.split or "train") in boxed]
    if "train" not in boxed:
        listing.notes.append("No image is marked for training, so the splits are made anew.")
        listing.items = [item._replace(split=None) for item in listing.items]


def _listing(files: list[File], images: Images, found: Found) -> Listing:
    splits, chosen = given_splits(files, images, found), _one_label_each(found)
    _add_unlabelled(images.files, chosen, found)
    listing = Listing(skipped=found.skipped, classes=found.classes, notes=found.notes, has_boxes=True)
    labels, readable = [chosen[image.path] for image in images.files if image.path in chosen], []
    with ThreadPoolExecutor(usable_cores()) as pool:
        for labelled, geometry in zip(labels, pool.map(_geometry, labels), strict=True):
            if isinstance(geometry, str):
                listing.skip(labelled.pairing.image.path, geometry)
            else:
                readable.append((labelled, geometry))
    unusual = defaultdict(list)
    for (labelled, geometry), frame in zip(readable, choose_frames(readable), strict=True):
        file = labelled.pairing.image
        if not frame.orientation:
            listing.skip(file.path, "it has been turned since it was labelled")
            continue
        boxes, cut = _placed(labelled, frame, geometry, listing)
        split = splits.get(file.path) or labelled.split or images.split_of(file)
        listing.add(file, "", split, boxes=tuple(boxes), size=geometry.upright)
        for note, applies in (
            (frame.note, frame.note and boxes),
            ("with a box past the edge, which was cut there", cut),
            ("with a crowd, in which nothing is learned or scored", any(box.crowd for box in boxes)),
        ):
            if applies:
                unusual[note].append(file.path)
    listing.notes += [f"Images {note}: {len(paths):,}, such as {paths[0]}." for note, paths in unusual.items()]
    _keep_usable_splits(listing)
    for file in files:
        if not is_image(file) and file.path not in found.used:
            listing.skip(file.path, f"not an image, or a label in {found.format}")
    return listing


def read_boxes(files: list[File], has_tables: bool) -> Listing | None:
    """None if the source is for classification: it has no boxes, or class folders and boxes on few of their images."""
    if not with_suffix(files, ".json", ".xml", ".txt"):
        return None
    images = Images(list(filter(is_image, files)))
    # Of several formats, one is a converted copy of the other.
    formats = [read(files, images) for read in (read_coco, read_voc, read_yolo)]
    boxed = [len({entry.pairing.image.path for entry in found.images if entry.boxes}) for found in formats]
    found = formats[boxed.index(max(boxed))]
    covered = len(found.images) if any(boxed) else 0
    photos = _without_masks(images.files, found)
    if 2 * covered <= len(photos) and (_has_class_folders(photos) or (has_tables and not covered)):
        return None
    if found.damaged:
        raise InputError(printable(found.damaged[0]), "data")
    if covered:
        return _listing(files, images, found)
    if meant := next((found for found in formats if found.skipped), None):
        first = meant.skipped[0]
        raise InputError(
            f"No image has a box that can be used. In {meant.format}: {first.path}: {first.reason}.", "data"
        )
    return None
