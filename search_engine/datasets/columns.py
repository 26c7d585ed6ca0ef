"""Which columns of a table hold the labels and the splits, and what they say in a row."""

import re
from dataclasses import dataclass

from search_engine.datasets.dataset import Split
from search_engine.datasets.listing import split_named
from search_engine.datasets.table import LABEL_HEADING, SAVE_AS_UTF8, Row, Table, bare

_SPLIT_HEADING = re.compile(r"(data)?(split|set|subset|partition|usage|phase|stage|fold)")
_YES = {"1", "1.0", "1,0", "1.00", "true", "yes", "x"}
_NO = {"", "0", "0.0", "0,0", "0.00", "false", "no"}
_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


@dataclass
class Columns:
    """Several `labels` are one-hot. They are `headed` where a heading says that they are labels."""

    table: Table
    labels: list[int]
    split: int | None
    headed: bool

    def label_in(self, row: Row) -> str | None:
        table = self.table
        if table.header and len(row.cells) > len(table.header.cells) > max(self.labels):
            cause = f"it has {len(row.cells)} cells under {len(table.header.cells)} headings."
            raise table.error(row, f"{cause} Put quotes round a cell that holds the delimiter.")
        if len(self.labels) == 1:
            label = row.cell(self.labels[0])
        elif len(marked := [table.heading(at) for at in self.labels if row.cell(at).lower() in _YES]) > 1:
            raise table.error(row, f"both “{marked[0]}” and “{marked[1]}” are marked. An image takes one label.")
        else:
            label = "".join(marked)
        if "\ufffd" in label + row.cell(table.images):
            raise table.error(row, f"the file {SAVE_AS_UTF8}")
        if label in _MISSING:
            return None
        return number[1] if (number := _WHOLE_NUMBER.fullmatch(label)) else " ".join(label.split())

    def split_in(self, row: Row) -> Split | None:
        if self.split is None or (value := row.cell(self.split)) in _MISSING:
            return None
        if not (split := split_named(value)):
            raise self.table.error(row, f"the split is “{value}”; it must be train, val or test.")
        return split


def _split_column(table: Table, columns: list[int]) -> int | None:
    for column in columns:
        heading, values = bare(table.heading(column)), set(table.values(column)) - _MISSING
        known = [split_named(value) for value in values]
        if LABEL_HEADING.fullmatch(heading) or not any(known):
            continue
        if all(known) or _SPLIT_HEADING.fullmatch(heading):
            return column
    return None


def _the_one(table: Table, columns: list[int]) -> int | None:
    """Columns that say the same, as a number and as a name, are no ambiguity: the name is taken."""
    values = [table.values(column) for column in columns]
    if any(len(set(column)) != len(set(zip(*values, strict=True))) for column in values):
        return None
    return max(columns, key=lambda column: any(re.search(r"[^\W\d]", value) for value in table.values(column)))


def find_columns(table: Table) -> Columns | None:
    """None if it has no labels, as a list of test images has none."""
    width = max(len(row.cells) for row in table.rows)
    others = [at for at in range(width) if at != table.images and any(table.values(at))]
    split = _split_column(table, others)
    others = [at for at in others if at != split]
    headed = [at for at in others if LABEL_HEADING.fullmatch(bare(table.heading(at)))]
    marks = [at for at in others if table.heading(at) and {value.lower() for value in table.values(at)} <= _YES | _NO]
    # One-hot columns may have any heading, "y" and "target" included.
    if len(marks) > 1 and set(headed) <= set(marks):
        one_each = all(sum(row.cell(at).lower() in _YES for at in marks) == 1 for row in table.rows)
        if one_each or not headed:
            return Columns(table, marks, split, headed=one_each)
    if len(others) > 1:  # row numbers, sizes and dates differ in every row
        others = [at for at in others if len(set(table.values(at))) < len(table.rows)] or others
    if not (candidates := headed or others):
        return None
    plainest = [at for at in headed if bare(table.heading(at)) == "label"]
    for choice in (candidates, plainest):
        if choice and (column := _the_one(table, choice)) is not None:
            return Columns(table, [column], split, headed=bool(headed))
    titles = " or ".join(map(table.title, candidates[:4]))
    raise table.error(table.header or table.rows[0], f"the labels could be in {titles}. Head the right one “label”.")
