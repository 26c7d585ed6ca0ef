"""A study's results as data, which the pages, the API, the report and the terminal each show in their way."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from search_engine.reports.plotting import COST_TITLES, Figure, Trace, cost_axis, error_bars, figure, line
from search_engine.reports.view import Row, Score, format_epochs
from search_engine.schema import Spec
from search_engine.strategies.reward import Cost

Cell = str | int | float | None


class Column(Spec):
    """`format` is Python's, for a column of numbers."""

    title: str
    format: str = ""


class Line(Spec):
    """`search` and `number` name the model that it is about, if any."""

    cells: tuple[Cell, ...]
    search: int | None = None
    number: int | None = None


class Section(Spec):
    """`figure` is data for plotly.js."""

    title: str
    finding: str = ""
    figure: dict[str, Any] | None = None
    columns: tuple[Column, ...] = ()
    lines: tuple[Line, ...] = ()

    @property
    def table(self) -> list[tuple[Line, list[tuple[Column, str]]]]:
        def text(cell: Cell, column: Column) -> str:
            if cell is None or isinstance(cell, str):
                return "–" if cell is None else cell
            return format(cell, ",.0f" if column.format == "#.3g" and cell >= 99.95 else column.format)

        return [
            (row, [(column, text(cell, column)) for cell, column in zip(row.cells, self.columns, strict=True)])
            for row in self.lines
        ]

    def markdown(self) -> str:
        rows = [[column.title for column in self.columns], ["---"] * len(self.columns)]
        rows += [[text for _, text in cells] for _, cells in self.table]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows) if self.lines else ""
        return "\n\n".join(filter(None, (f"## {self.title}", self.finding, table)))


def columns(*titles: str | tuple[str, str]) -> tuple[Column, ...]:
    return tuple(Column(title=t) if isinstance(t, str) else Column(title=t[0], format=t[1]) for t in titles)


MODEL_COLUMNS = columns(
    ("Latency (ms)", "#.3g"), ("MACs", ","), ("Parameters", ","), ("Validation (%)", ".1f"), ("Test (%)", ".1f")
)


def model_line(search: int, row: Row, *first: Cell, last: Sequence[Cell] = ()) -> Line:
    score = row.final or row.trial
    accuracies = (100 * score.val_accuracy, 100 * score.test_accuracy) if score else (None, None)
    cells = (*first, row.latency_ms, row.macs, row.params, *accuracies, *last)
    return Line(cells=cells, search=search, number=row.number)


def difference(name: str, score: Score, other_name: str, other: Score) -> str:
    """A sentence that compares two models."""
    points = 100 * (score.val_accuracy - other.val_accuracy)
    noise = "within the noise of scoring" if score.is_tied_with(other) else "more than the noise of scoring"
    return (
        f"{name} is {abs(points):.1f} points {'above' if points >= 0 else 'below'} {other_name} on validation: {noise}."
    )


class Series(NamedTuple):
    """Trials of one search, with a name for each, joined by a line unless `dash` is empty."""

    name: str
    search: int
    rows: Sequence[tuple[str, Row]]
    color: str
    dash: str = "solid"


def _trace(series: Series, cost: Cost) -> Trace:
    scored = [(name, row, row.trial) for name, row in series.rows if row.trial]
    accuracies = [score.val_accuracy for *_, score in scored]
    return line(
        escape(series.name),
        [row.cost(cost) for _, row, _ in scored],
        [round(100 * accuracy, 3) for accuracy in accuracies],
        series.color,
        dash=series.dash or "solid",
        mode="lines+markers" if series.dash else "markers",
        marker={"size": 9},
        error_y=error_bars(accuracies, [score.val_interval for *_, score in scored], "rgba(138,148,163,.45)"),
        customdata=[row.number for _, row, _ in scored],
        meta={"search": series.search},
        hoverinfo="text",
        hovertext=[f"<b>{escape(n)}</b><br>{s.val_accuracy:.1%} after {format_epochs(s.epochs)}" for n, _, s in scored],
    )


def series_figure(series: Sequence[Series], cost: Cost = "latency_ms", **layout: Any) -> Figure:
    traces = [_trace(one, cost) for one in series]
    axis = cost_axis([x for trace in traces for x in trace["x"]])
    return figure(traces, COST_TITLES[cost], "Validation accuracy (%)", xaxis=axis, showlegend=True, **layout)
