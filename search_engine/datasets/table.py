"""A CSV file that names images: its rows, its header, and the column with the names."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from search_engine.datasets.finder import Finder, cell_parts
from search_engine.datasets.listing import has_image_suffix
from search_engine.datasets.sources import File, printable
from search_engine.errors import InputError

SUFFIXES = (".csv", ".tsv")
SAVE_AS_UTF8 = "is not UTF-8 text. Save it as CSV UTF-8."
IMAGE_HEADING = re.compile(r"(image|img|file|photo|picture)s?(file)?(name|path|id)?|f?name|f?path|id|idcode")
LABEL_HEADING = re.compile(r"(image)?(label|class|category|target)(s|es)?(name|id|idx|index)?|y")
_DELIMITERS = ",;\t|"
_END = "\0"


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def bare(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


@dataclass
class Table:
    """`images` is the column of names, and `named` how many different ones were found. `broken_at` is the line of a
    quote that is never closed."""

    file: File
    header: Row | None
    rows: list[Row]
    images: int
    named: int
    broken_at: int | None

    def heading(self, column: int) -> str:
        return self.header.cell(column) if self.header else ""

    def title(self, column: int) -> str:
        return f"“{printable(self.heading(column))}”" if self.heading(column) else f"column {column + 1}"

    def values(self, column: int) -> list[str]:
        return [row.cell(column) for row in self.rows]

    def place(self, row: Row) -> str:
        return f"{self.file.path}, line {row.line}"

    def error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self.place(row)}: {printable(cause)}", "data")


def _parse(text: str, delimiter: str) -> tuple[list[Row], int | None]:
    """The rows that are not blank. An open quote swallows the end mark, which is how it is noticed."""
    reader = csv.reader(io.StringIO(f"{text}\n{_END}", newline=""), delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    line = 1
    with suppress(csv.Error):
        for raw in reader:
            if raw == [_END]:
                return rows, None
            cells = [cell.strip().strip("\ufeff\u200b") for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(line, cells))
            line = reader.line_num + 1
        line = rows[-1].line
    return rows, line


def _images_named(rows: list[Row], finder: Finder) -> list[int]:
    """For each column. Numbered labels can fit a few numbered images, so only different ones count."""
    columns: list[set[str]] = [set() for _ in range(max((len(row.cells) for row in rows), default=0))]
    for row in rows:
        for values, cell in zip(columns, row.cells, strict=False):
            values.add(cell)
    return [sum(bool(finder.find(value)) for value in values) for values in columns]


def _header(rows: list[Row], images: int, finder: Finder) -> Row | None:
    """Title rows may come before it, and rows whose image is missing after it."""
    best, most = None, 0
    for row in rows:
        name = row.cell(images)
        if finder.find(name) or has_image_suffix(name):
            break
        known = sum(
            bool(IMAGE_HEADING.fullmatch(word) or LABEL_HEADING.fullmatch(word)) for word in map(bare, row.cells)
        )
        score = 2 * known + (len(row.cells) > 1 and not re.search(r"\d", name))
        if score and score >= most:
            best, most = row, score
    return best


def _image_column(file: File, rows: list[Row], named: list[int], finder: Finder) -> int:
    def rank(column: int) -> tuple[bool, bool, int, int]:
        header = _header(rows, column, finder)
        name = next(row.cell(column) for row in rows if finder.find(row.cell(column)))
        headed = bool(header and IMAGE_HEADING.fullmatch(bare(header.cell(column))))
        return has_image_suffix(name), headed, len(cell_parts(name)), named[column]

    ranks = {column: rank(column) for column, count in enumerate(named) if 2 * count > max(named)}
    first, *others = (column for column in ranks if ranks[column] == max(ranks.values()))
    for other in others:
        for row in rows:
            these, those = finder.find(row.cell(first)), finder.find(row.cell(other))
            if these and those and these != those:
                raise InputError(
                    f"{file.path}, line {row.line}: columns {first + 1} and {other + 1} name different images. "
                    "Head only the right one “image”.",
                    "data",
                )
    return first


def read_table(file: File, finder: Finder) -> Table | None:
    """None if it names none of the images. The delimiter is the one under which it names the most."""
    text = file.read().decode("utf-8-sig", errors="replace")
    if _END in text:
        raise InputError(f"{file.path} {SAVE_AS_UTF8}", "data")
    parses = (_parse(text, delimiter) for delimiter in [mark for mark in _DELIMITERS if mark in text] or ",")
    rows, broken_at, named = max(
        ((rows, broken_at, _images_named(rows, finder)) for rows, broken_at in parses),
        # Unsplit, "cat,photos/1.jpg" also ends in an image's name.
        key=lambda parse: (max(parse[2], default=0), sum(len(row.cells) > 1 for row in parse[0])),
    )
    if not any(named):
        return None
    images = _image_column(file, rows, named, finder)
    if header := _header(rows, images, finder):
        headings = list(map(bare, header.cells))  # files that were joined repeat them
        rows = [row for row in rows if row.line > header.line and list(map(bare, row.cells)) != headings]
    # Titles, comments and footers have one cell.
    rows = [row for row in rows if len(row.cells) > 1 or finder.find(row.cells[0]) or has_image_suffix(row.cells[0])]
    return Table(file, header, rows, images, named[images], broken_at)
