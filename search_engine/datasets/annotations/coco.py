"""COCO JSON: one file for the images of a split, or of the whole dataset."""

import json
from collections import defaultdict
from typing import Any

from search_engine.datasets.annotations.found import (
    NO_CORNERS,
    Found,
    Labelled,
    around,
    class_name,
    given_size,
    numbers,
    turned,
    with_suffix,
)
from search_engine.datasets.annotations.pairing import Images
from search_engine.datasets.listing import Box, read_whole, split_named
from search_engine.datasets.sources import File
from search_engine.errors import InputError

Entry = dict[str, Any]
_NAME_KEYS = ("file_name", "filename", "path", "coco_url", "url")


def _entries(document: Any, key: str) -> list[Entry]:
    entries = document.get(key) if isinstance(document, dict) else None
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _id(value: Any) -> str:
    """One tool's 7 is another's "7" or 7.0."""
    return str(value).removesuffix(".0")


def _corners(annotation: Entry) -> tuple[float, float, float, float] | None:
    if len(box := numbers(annotation.get("bbox"))) == 4 and (any(box) or not annotation.get("segmentation")):
        x, y, width, height = box
        return turned([x, y, x + width, y + height], annotation.get("attributes"))
    outlines = annotation.get("segmentation")
    points = [value for outline in outlines for value in numbers(outline)] if isinstance(outlines, list) else []
    return around(points) if len(points) >= 6 else None


def _boxes_by_image(file: File, document: Any, found: Found) -> dict[str, list[Box]]:
    categories = sorted(_entries(document, "categories"), key=lambda category: numbers([category.get("id")]))
    names = {_id(entry.get("id")): class_name(entry.get("name")) or _id(entry.get("id")) for entry in categories}
    found.classes += names.values()
    boxes = defaultdict(list)
    for at, annotation in enumerate(_entries(document, "annotations"), 1):
        place, category = f"{file.path}, annotation {annotation.get('id', at)}", annotation.get("category_id")
        if category is None or (names and _id(category) not in names):
            found.skip(place, f"its category_id, {category}, is not among the categories")
        elif not (corners := _corners(annotation)):
            found.skip(place, NO_CORNERS)
        else:
            crowd = any(numbers([annotation.get("iscrowd") or annotation.get("ignore")]))
            label = names.get(_id(category)) or class_name(_id(category))
            boxes[_id(annotation.get("image_id"))].append(Box(label, corners, crowd, place))
    return boxes


def _read(file: File, document: Any, images: Images, found: Found) -> None:
    boxes, split = _boxes_by_image(file, document, found), split_named(file.parts[-1])
    relative = bool(boxes) and all(max(box.corners) < 1.5 for own in boxes.values() for box in own)
    named: dict[str, set[str]] = defaultdict(set)
    entries = [
        (_id(entry.get("id")), next((str(entry[key]) for key in _NAME_KEYS if entry.get(key)), ""), entry)
        for entry in _entries(document, "images")
    ]
    drawn_on = {_id(one.get("image_id")) for one in _entries(document, "annotations") if one.get("bbox")}
    for image_id, name, _ in entries:
        named[image_id].add(name)
    for image_id, name, entry in entries:
        place = f"{file.path}, image {name or image_id}"
        if len(named[image_id]) > 1:
            found.skip(place, f"another image has its id, {image_id}, so their boxes cannot be told apart")
        elif isinstance(pairing := images.listed(file, name or image_id, split), str):
            found.skip(place, pairing)
        elif image_id in drawn_on and not boxes.get(image_id):
            found.spoilt.add(pairing.image.path)  # as background, its objects would be learned as nothing
        else:
            size = given_size(entry.get("width"), entry.get("height"))
            found.images.append(Labelled(pairing, place, boxes.get(image_id, []), size, relative, split))
    for image_id in boxes.keys() - named.keys():
        for box in boxes[image_id]:
            found.skip(box.place, f"its image_id, {image_id}, is not among the images")


def read_coco(files: list[File], images: Images) -> Found:
    found = Found("COCO JSON")
    for file in with_suffix(files, ".json"):
        content = b""
        try:
            document = json.loads(content := read_whole(file))
        except (InputError, ValueError, RecursionError) as error:
            if not content or b'"images"' in content or b'"annotations"' in content:
                found.damaged += [f"{file.path} cannot be read: {error}"] * bool(file.size)
            continue
        # Captions, and the list of a test split whose labels are withheld, come in the same form.
        if any("bbox" in entry or "segmentation" in entry for entry in _entries(document, "annotations")):
            found.used.add(file.path)
            _read(file, document, images, found)
    return found
