"""CSV files."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from search_engine.reports.view import Row, SearchView

_FORMULA = re.compile(r"(?![+-]?\d*\.?\d*$)[=+\-@\t\r]")
COLUMNS = (
    "trial", "name", "status", "latency_ms", "p95_ms", "val_accuracy", "test_accuracy", "epochs", "final_val_accuracy",
    "final_test_accuracy", "final_epochs", "reward", "params", "macs", "height", "width", "recommended", "finished_s",
    "stages", "error",
)  # fmt: skip
_DETECTION_COLUMNS = ("val_ap50", "test_ap50", "final_val_ap50", "final_test_ap50")


def write_rows(output: TextIO, rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    writer = csv.writer(output, lineterminator="\n")
    for row in rows:
        writer.writerow(f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row)


def write_trials(output: TextIO, view: SearchView) -> None:
    detects = view.metric != "accuracy"

    def of_both(row: Row, *names: str) -> list[float | None]:
        values = (getattr(score, name, None) for score in (row.trial, row.final) for name in names)
        return [value and round(value, 6) for value in values]

    def cells(row: Row) -> list[Any]:
        scores = of_both(row, "val_accuracy", "test_accuracy", "epochs")
        reward, recommended = view.reward_of(row), int(row.number == view.state.recommended)
        return [
            *(row.trial_number, row.name, row.status, row.latency_ms, row.p95_ms, *scores, reward and round(reward, 6)),
            *(row.params, row.macs, *row.resolution, recommended, row.finished_s and round(row.finished_s, 1)),
            *("; ".join(row.stages), row.error),
            *(of_both(row, "val_ap50", "test_ap50") if detects else ()),
        ]

    write_rows(output, [COLUMNS + _DETECTION_COLUMNS * detects, *map(cells, view.trials)])
