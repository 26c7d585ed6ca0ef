"""YOLO text: a file for each image, with a line for each object. The classes' names are in a file of their own."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import yaml

from search_engine.datasets.annotations.found import (
    Found,
    Labelled,
    around,
    class_name,
    lines_of,
    numbers,
    with_suffix,
)
from search_engine.datasets.annotations.pairing import Images
from search_engine.datasets.listing import Box, read_whole
from search_engine.datasets.sources import File, shared_depth
from search_engine.errors import InputError

Names = dict[int, str]
_NAME_LISTS = ("classes.txt", "labels.txt", "names.txt", "label_list.txt", ".names", ".labels")
_NOT_A_BOX = "not a class number followed by a centre and a size, or by an outline"
# Tools let a box hang over the edge, but not this far.
_LARGEST_SHARE = 2


def read_settings(files: list[File]) -> Iterator[tuple[File, dict[str, Any]]]:
    """Ultralytics' data.yaml, whatever it is called. Values stay text: YAML would make False of the class "no"."""
    for file in with_suffix(files, ".yaml", ".yml"):
        with suppress(InputError, yaml.YAMLError, RecursionError):
            document = yaml.load(read_whole(file), yaml.BaseLoader)
            if isinstance(document, dict) and isinstance(document.get("names"), list | dict):
                yield file, document


def _numbered(names: Any) -> Names:
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {
        int(number): class_name(name) for number, name in pairs if str(number).isdecimal() and isinstance(name, str)
    }


def _name_files(files: list[File], settings: list[tuple[File, dict[str, Any]]]) -> list[tuple[File, Names]]:
    named = [(file, _numbered(document["names"])) for file, document in settings]
    for file in with_suffix(files, *_NAME_LISTS):
        with suppress(InputError):
            if file.parts[-1].lower() in _NAME_LISTS or not with_suffix([file], ".txt"):
                named.append((file, _numbered(lines_of(file))))
    for file in with_suffix(files, "notes.json"):  # Label Studio's
        with suppress(InputError, ValueError, LookupError, TypeError):
            named.append((file, _numbered({c["id"]: c["name"] for c in json.loads(read_whole(file))["categories"]})))
    return named


def _cells(line: str) -> list[str]:
    cells = line.partition("#")[0].split()
    return line.split(",") if len(cells) == 1 else [cell.strip(",") for cell in cells]


def _rows(file: File) -> list[tuple[int, list[str]]] | str:
    try:
        return [(at, cells) for at, cells in enumerate(map(_cells, lines_of(file)), 1) if any(cells)]
    except InputError as error:
        return str(error)


def _box(cells: list[str], names: Names, place: str, keypoints: bool) -> Box | str:
    values, number = numbers(cells[1:]), numbers(cells[:1])
    if len(values) < 4 or not (cells[0] in names.values() or (number and number[0] >= 0 and number[0].is_integer())):
        return _NOT_A_BOX
    # A score may follow an outline, and a score and a track's id a box. Only data.yaml tells keypoints from an outline.
    tracked = len(values) == 6 and cells[-1] == "1"
    outline = len(values) >= 6 and not (keypoints or tracked) and max(values) < _LARGEST_SHARE
    values = values[: len(values) // 2 * 2]
    x, y, width, height = values[:4]
    if max(values[:4]) > _LARGEST_SHARE:
        return "its numbers are not shares of the image's width and height, from 0 to 1"
    corners = around(values if outline else [x - width / 2, y - height / 2, x + width / 2, y + height / 2])
    label = names.get(int(number[0])) or str(int(number[0])) if number else cells[0]
    return Box(label, corners, False, place)


def read_yolo(files: list[File], images: Images) -> Found:
    found, settings = Found("YOLO text", missing_means_empty=True), list(read_settings(files))
    name_files, keypoints = _name_files(files, settings), any("kpt_shape" in document for _, document in settings)
    found.used.update(file.path for file, _ in name_files)

    @cache
    def names_for(folder: tuple[str, ...]) -> Names:
        """From the nearest file of names: datasets that were put together may number their classes differently."""
        nearness = [shared_depth([file, file._replace(parts=(*folder, ""))]) for file, _ in name_files]
        names = name_files[nearness.index(max(nearness))][1] if name_files else {}
        found.classes += [names[number] for number in sorted(names)]
        return names

    texts = {file: _rows(file) for file in with_suffix(files, ".txt") if file.path not in found.used}
    if not any(len(numbers(cells[1:])) >= 4 for rows in texts.values() if isinstance(rows, list) for _, cells in rows):
        return found
    for file, rows in texts.items():
        pairing = images.beside(file)
        if isinstance(rows, str):
            found.used.add(file.path)
            found.spoil(file, pairing, rows)
            continue
        names = names_for(file.parts[:-1])
        read = {at: _box(cells, names, f"{file.path}, line {at}", keypoints) for at, cells in rows}
        if isinstance(pairing, str):
            if not read or set(read.values()) != {_NOT_A_BOX}:  # not a list of images, or a README
                found.used.add(file.path)
                found.skip(file.path, pairing)
            continue
        found.used.add(file.path)
        boxes = [box for box in read.values() if isinstance(box, Box)]
        for at, reason in read.items():
            if isinstance(reason, str):
                found.skip(f"{file.path}, line {at}", reason)
        if boxes or not read:
            found.images.append(Labelled(pairing, file.path, boxes, relative=True))
        else:
            found.spoilt.add(pairing.image.path)
    labels = {box.label for image in found.images for box in image.boxes}
    if unnamed := sorted(labels - set(found.classes), key=int):
        where = name_files[0][0].path if name_files else "a data.yaml or classes.txt"
        found.notes.append(f"These classes go by their numbers, having no name in {where}: {', '.join(unnamed[:20])}.")
    return found
