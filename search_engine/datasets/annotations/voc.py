"""Pascal VOC XML: a file for each image."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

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
from search_engine.datasets.listing import Box, read_whole
from search_engine.datasets.sources import File
from search_engine.errors import InputError


def _text(element: Element, *path: str) -> str:
    """One tag at a time: ElementTree finds a path ten times as slowly."""
    child = element.find(path[0])
    return "" if child is None else _text(child, *path[1:]) if path[1:] else (child.text or "").strip()


def _corners(entry: Element) -> tuple[float, float, float, float] | None:
    if corners := numbers(_text(entry, "bndbox", tag) for tag in ("xmin", "ymin", "xmax", "ymax")):
        attributes = entry.iterfind("attributes/attribute")
        return turned(corners, {_text(attribute, "name"): _text(attribute, "value") for attribute in attributes})
    points = numbers(point.text for point in entry.iterfind("polygon//*") if not len(point))
    return around(points) if len(points) >= 6 else None


def _boxes(file: File, entries: list[Element], found: Found) -> list[Box]:
    boxes = []
    for at, entry in enumerate(entries, 1):
        place, label, corners = f"{file.path}, object {at}", class_name(_text(entry, "name")), _corners(entry)
        if label and corners:
            boxes.append(Box(label, corners, False, place))
        else:
            found.skip(place, NO_CORNERS if label else "it has no name")
    return boxes


def read_voc(files: list[File], images: Images) -> Found:
    found = Found("Pascal VOC XML")
    for file in with_suffix(files, ".xml"):
        try:
            root = ElementTree.fromstring(read_whole(file).lstrip(b" \t\r\n"))
        except (InputError, ElementTree.ParseError, ValueError, LookupError) as error:
            found.used.add(file.path)
            found.spoil(file, images.beside(file), f"not readable as XML in UTF-8: {error}")
            continue
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2].lower()
        if root.tag != "annotation":
            continue
        found.used.add(file.path)
        entries = root.findall("object")
        if isinstance(pairing := images.beside(file, _text(root, "filename") or _text(root, "path")), str):
            found.skip(file.path, pairing)
        elif (boxes := _boxes(file, entries, found)) or not entries:
            size = given_size(_text(root, "size", "width"), _text(root, "size", "height"))
            found.images.append(Labelled(pairing, file.path, boxes, size))
        else:
            found.spoilt.add(pairing.image.path)
    return found
