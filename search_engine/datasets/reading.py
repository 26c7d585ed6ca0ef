"""Which reader a source needs."""

import re
from pathlib import Path

from search_engine.datasets import limits
from search_engine.datasets.annotations.reading import read_boxes
from search_engine.datasets.arrays import read_arrays
from search_engine.datasets.class_folders import read_class_folders
from search_engine.datasets.columns import Columns, find_columns
from search_engine.datasets.finder import Finder
from search_engine.datasets.label_tables import read_label_tables
from search_engine.datasets.listing import Listing, has_image_suffix, is_image, split_named
from search_engine.datasets.sources import ARCHIVE_ERRORS, File
from search_engine.datasets.table import LABEL_HEADING, SUFFIXES, Table, bare, read_table
from search_engine.errors import InputError

_LABELS_FILE = re.compile(r"label|annotation|ground.?truth", re.IGNORECASE)


def is_table(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _open_table(file: File, finder: Finder) -> Table | None:
    limits.check_limit(file.size, limits.MAX_FILE_BYTES, f"bytes in {file.path}")
    try:
        return read_table(file, finder)
    except ARCHIVE_ERRORS as error:
        raise InputError(f"{file.path} cannot be read: {error}", "data") from None


def _has_label_heading(table: Table) -> bool:
    return bool(table.header and any(LABEL_HEADING.fullmatch(bare(cell)) for cell in table.header.cells))


def _outranks_folders(tables: list[Table], images: int) -> bool:
    """Beside class folders, tables give the labels only if they say that they hold labels. Others are metadata."""
    covered = 0
    for table in tables:
        name = table.file.parts[-1]
        if _LABELS_FILE.search(name) and any(map(has_image_suffix, table.values(table.images))):
            return True
        if _has_label_heading(table) or not table.header or _LABELS_FILE.search(name) or split_named(name):
            covered += table.named
    return 2 * covered > images


def _label_columns(tables: list[Table]) -> list[Columns]:
    # Beside train.csv with its labels, the other columns of an unlabelled test.csv are not labels.
    if any(map(_has_label_heading, tables)):
        tables = [table for table in tables if _has_label_heading(table) or not table.header]
    return [columns for table in tables if (columns := find_columns(table))]


def _look_like_labels(columns: Columns) -> bool:
    """Labels repeat; captions, sizes and checksums do not."""
    table = columns.table
    return columns.headed or 2 * len(set(table.values(columns.labels[0]))) <= len(table.rows)


def _read_images(images: list[File], table_files: list[File], chosen: bool) -> tuple[Listing, list[File]]:
    """Also gives the tables that it used."""
    listing, problem = Listing(), None
    try:
        listing = listing if chosen else read_class_folders(images)
    except InputError as error:
        problem = error
    has_classes = len({item.label for item in listing.items}) > 1
    finder, remarks = Finder(images if table_files else []), []
    tables: list[Table] = []
    for file in table_files:
        try:
            tables += filter(None, [_open_table(file, finder)])
        except InputError as error:
            remarks.append(str(error))
    wanted = not has_classes or _outranks_folders(tables, len(listing.items))
    if wanted and remarks:
        raise InputError(remarks[0], "data")
    columns = _label_columns(tables) if wanted else []
    if any(not has_classes or _look_like_labels(entry) for entry in columns):
        return read_label_tables(columns, images, finder), [entry.table.file for entry in columns]
    if table_files and not has_classes:
        cause = f"{tables[0].file.path} has no column of labels" if tables else None
        cause = cause or f"{table_files[0].path} names none of the {len(images):,} images that are with it"
        raise InputError(f"{cause}. Each row needs an image's file name and its label.", "data")
    if problem:
        raise problem
    listing.notes += [f"The folders give the labels. {remark}" for remark in remarks]
    listing.notes += [
        f"The folders give the labels, though {table.file.path} names {table.named:,} of the images. If it holds "
        "the labels, call it labels.csv."
        for table in tables
    ]
    return listing, []


def read_listing(files: list[File], scratch: Path, table_name: str | None = None) -> Listing:
    """With `table_name`, that file gives the labels, whatever else is there."""
    if files and all(file.path.endswith(".npy") for file in files):
        return read_arrays(files, scratch)
    images = list(filter(is_image, files))
    if table_name:
        return _read_images(images, [file for file in files if file.path == table_name], chosen=True)[0]
    # A competition's sample submission has made-up labels.
    tables = [file for file in files if is_table(file.path) and "submission" not in file.parts[-1].lower()]
    if boxes := read_boxes(files, has_tables=bool(tables)):
        return boxes
    listing, used = _read_images(images, tables, chosen=False)
    for file in files:
        if not is_image(file) and file not in used:
            listing.skip(file.path, "not used for labels" if is_table(file.path) else "not an image file")
    return listing
