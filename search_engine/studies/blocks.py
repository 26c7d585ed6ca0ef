"""GENet's block study: what XX, BL and DW blocks cost on a host. Nothing is trained."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Architecture, Side, Stage, Stem
from search_engine.datasets.dataset import DatasetInfo
from search_engine.reports.plotting import (
    BLUE,
    COST_TITLES,
    GREEN,
    GREY,
    ORANGE,
    Figure,
    Trace,
    cost_axis,
    figure,
    line,
)
from search_engine.reports.view import Row
from search_engine.strategies.reward import Cost
from search_engine.studies.base import Done, Preset, Run, Runs, Steps, Study
from search_engine.studies.sections import Line, Section, columns

Sizes = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], Field(min_length=1, max_length=12)]
# Each stack's block and ratio, and how it is drawn.
_STACKS = {
    "XX": ("xx", 1, BLUE, "solid"),
    **{f"BL {r:g}": ("bl", r, ORANGE, dash) for r, dash in ((0.25, "dot"), (0.5, "dash"), (1, "solid"))},
    **{f"DW {r:g}": ("dw", r, GREEN, dash) for r, dash in ((1, "solid"), (3, "dash"), (6, "dot"))},
}
_PER_IMAGE = "Latency for each image (ms)"
# B5 to B7 take seconds an image on a CPU.
_USUAL_PRESETS = tuple(
    name for name in PRESETS if name not in ("efficientnet-b5", "efficientnet-b6", "efficientnet-b7")
)


def _ms(run: Run, row: Row | None) -> float | None:
    return row.latency_ms / run.view.config.measure_on.batch if row and row.latency_ms else None


def _curves(x_title: str, points: dict[str, dict[int, float | None]]) -> Figure:
    traces = []
    for name, (*_, color, dash) in _STACKS.items():
        timed = {x: ms for x, ms in points[name].items() if ms}
        traces.append(line(name, list(timed), list(timed.values()), color, dash=dash, mode="lines+markers"))
    ticks = {"type": "log", "tickvals": list(points["XX"])}
    return figure(traces, x_title, _PER_IMAGE, xaxis=ticks, yaxis=cost_axis([y for t in traces for y in t["y"]]))


class BlockStudy(Study):
    paper, title = "GENet", "The block study"
    summary = (
        "Time stacks of XX, BL and DW blocks over width, ratio and batch size, and the presets. Nothing is trained."
    )
    claim = "On a GPU, BL and DW blocks can be faster than XX at equal width, but are slower at ratio 1."

    study: Literal["blocks"] = "blocks"
    widths: Sizes = (16, 32, 64, 128)
    batches: Sizes = Field(default=(1, 8, 32), title="Batch sizes")
    side: Side = Field(default=14, title="Side of the feature maps")
    presets: tuple[Preset, ...] = Field(default=_USUAL_PRESETS, max_length=len(PRESETS))

    def _stack(self, name: str, width: int) -> Architecture:
        """Five XX blocks or ten of the others, as in the paper, between the least stem and head."""
        block, ratio, *_ = _STACKS[name]
        stage = Stage(block=block, expansion=ratio, width=width, layers=5 if block == "xx" else 10)
        stem = Stem(width=width, kernel=1, stride=1)
        return Architecture(resolution=(self.side, self.side), classes=2, stem=stem, stages=(stage,))

    def steps(self, data: DatasetInfo, done: Done) -> Steps:
        stacks = {f"{name}, {width} wide": self._stack(name, width) for name, width in product(_STACKS, self.widths)}
        for batch in sorted(set(self.batches)):
            target = self.measure_on.replace(batch=batch)
            yield f"Batch {batch}", self.list_search(stacks, {"train": False}, measure_on=target)
        if self.presets:
            yield "Presets", self.list_search({name: PRESETS[name] for name in self.presets}, {"train": False})

    def sections(self, runs: Runs) -> Iterator[Section]:
        if by_batch := {run.view.config.measure_on.batch: run for name, run in runs.items() if name != "Presets"}:
            yield from self._stack_sections(by_batch)
        if presets := runs.get("Presets"):
            yield from _preset_sections(presets)

    def _stack_sections(self, runs: dict[int, Run]) -> Iterator[Section]:
        widths, largest = sorted(set(self.widths)), max(runs)
        # By title, as the search has given the stacks the data's classes.
        rows = {(batch, row.name): row for batch, run in runs.items() for row in run.view.rows}

        def ms(name: str, width: int, batch: int) -> float | None:
            return _ms(runs[batch], rows.get((batch, f"{name}, {width} wide")))

        widest = {name: row for name in _STACKS if (row := rows.get((largest, f"{name}, {widths[-1]} wide")))}
        yield Section(
            title=f"Latency over width, at batch {largest}",
            finding="A stack has five XX blocks, or ten BL or DW blocks; the number is the ratio of the inner width.",
            figure=_curves("Width", {name: {w: ms(name, w, largest) for w in widths} for name in _STACKS}),
            columns=columns("Stack", *((f"{width} wide (ms)", "#.3g") for width in widths)),
            lines=tuple(Line(cells=(name, *(ms(name, w, largest) for w in widths))) for name in _STACKS),
        )
        yield Section(
            title=f"Latency over batch size, {widths[-1]} wide",
            finding="The last column shows how well each block uses the hardware.",
            figure=_curves("Batch size", {name: {b: ms(name, widths[-1], b) for b in runs} for name in _STACKS}),
            columns=columns(
                "Stack", ("MACs", ","), *((f"Batch {b} (ms)", "#.3g") for b in runs), ("GMACs a second", ".1f")
            ),
            lines=tuple(
                Line(cells=(name, row.macs, *times, times[-1] and row.macs / times[-1] / 1e6))
                for name, row in widest.items()
                for times in [[ms(name, widths[-1], batch) for batch in runs]]
            ),
        )


def _preset_sections(run: Run) -> Iterator[Section]:
    timed = [(row, ms) for row in run.view.rows if (ms := _ms(run, row))]
    nouns: dict[Cost, str] = {"macs": "MAC", "params": "parameter"}
    for cost, noun in nouns.items() if timed else ():
        x, y = [row.cost(cost) for row, _ in timed], [ms for _, ms in timed]
        # Neighbours in cost have their names on opposite sides.
        sides = [("middle left", "middle right")[sorted(x).index(value) % 2] for value in x]
        style: Trace = {"textposition": sides, "textfont": {"size": 10, "color": GREY}, "cliponaxis": False}
        points = line("Presets", x, y, BLUE, mode="markers+text", text=[row.name for row, _ in timed], **style)
        prices = dict(zip(points["text"], np.divide(y, x), strict=True))
        cheap, dear = (end(prices, key=prices.__getitem__) for end in (min, max))
        yield Section(
            title=f"The presets’ latency against their {noun}s",
            finding=f"For each {noun}, {dear} takes {prices[dear] / prices[cheap]:.1f} times as long as {cheap}.",
            figure=figure([points], COST_TITLES[cost], _PER_IMAGE, xaxis=cost_axis(x), yaxis=cost_axis(y)),
            columns=columns("Preset", ("Latency (ms)", "#.3g"), ("MACs", ","), ("Parameters", ",")),
            lines=tuple(Line(cells=(row.name, ms, row.macs, row.params)) for row, ms in timed if cost == "params"),
        )
