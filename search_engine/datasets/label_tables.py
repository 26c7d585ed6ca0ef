"""Images whose labels are in CSV files."""

from collections.abc import Callable
from dataclasses import dataclass, field

from search_engine.datasets.columns import Columns
from search_engine.datasets.dataset import Split
from search_engine.datasets.finder import Finder, cell_parts
from search_engine.datasets.listing import Listing, split_named
from search_engine.datasets.sources import File, printable, shared_depth
from search_engine.datasets.table import Row, Table


@dataclass
class _Labelled:
    label: str
    place: str
    splits: set[Split] = field(default_factory=set)


def _split_in_path(parts: tuple[str, ...], label: str = "") -> Split | None:
    names = (part for part in reversed(parts) if part.casefold() != label.casefold())
    return next(filter(None, map(split_named, names)), None)


def _image_of(table: Table, row: Row, split: Split | None, finder: Finder) -> File | None:
    """Of several that fit, the one in the row's split, or at that path from the table, or below the table."""
    cell, home = row.cell(table.images), table.file.parts[:-1]
    found = finder.find(cell)
    preferences: tuple[Callable[[File], bool], ...] = (
        lambda file: split is not None and _split_in_path(file.parts[:-1]) == split,
        lambda file: file.parts == home + cell_parts(cell),
        lambda file: file.parts[: len(home)] == home,
        lambda file: cell_parts(cell)[-1] in (file.parts[-1], file.parts[-1].rpartition(".")[0]),
    )
    for prefer in preferences:
        if len(found) > 1:
            found = list(filter(prefer, found)) or found
    if len(found) > 1:
        raise table.error(row, f"“{cell}” could be {found[0].path} or {found[1].path}. Give its whole path.")
    return found[0] if found else None


def _describe(columns: Columns) -> str:
    table = columns.table
    where = table.title(columns.labels[0]) if len(columns.labels) == 1 else f"{len(columns.labels)} one-hot columns"
    splits = "" if columns.split is None else f", and the splits from {table.title(columns.split)}"
    return f"In {table.file.path}, the labels come from {where}{splits}."


def read_label_tables(tables: list[Columns], images: list[File], finder: Finder) -> Listing:
    """A row's split is in its split column, or else in the table's path, or else in the image's."""
    listing = Listing(typed=True)
    labelled: dict[tuple[str, ...], _Labelled] = {}
    blank: dict[tuple[str, ...], str] = {}
    wrappers = shared_depth(images + [columns.table.file for columns in tables])
    for columns in tables:
        table = columns.table
        if table.broken_at:
            raise table.error(Row(table.broken_at, []), "a quote opens here and is never closed.")
        listing.notes.append(_describe(columns))
        implied = _split_in_path(table.file.parts[wrappers:])
        for row in table.rows:
            label, given = columns.label_in(row), columns.split_in(row)
            if not (file := _image_of(table, row, given or implied, finder)):
                listing.skip(printable(row.cell(table.images)) or table.file.path, f"no such image: {table.place(row)}")
            elif label is None:
                blank[file.parts] = f"no label: {table.place(row)}"
            else:
                entry = labelled.setdefault(file.parts, _Labelled(label, table.place(row)))
                if entry.label.casefold() != label.casefold():
                    cause = f"{file.path} is “{label}” here, and “{entry.label}” in {entry.place}."
                    raise table.error(row, f"{cause} An image takes one label.")
                # The only table holds the whole dataset, whatever it is called.
                if split := given or (implied if len(tables) > 1 else None):
                    entry.splits.add(split)
    depth = shared_depth([file for file in images if file.parts in labelled])
    for file in images:
        if not (known := labelled.get(file.parts)):
            listing.skip(file.path, blank.get(file.parts, "no label: no row names it"))
            continue
        # An image that the user put in two splits goes in both, and is reported as a leak.
        splits: list[Split | None] = [*sorted(known.splits)]
        for split in splits or [_split_in_path(file.parts[depth:-1], known.label)]:
            listing.add(file, known.label, split)
    return listing
