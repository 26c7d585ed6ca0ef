"""EfficientNet's compound scaling, and MnasNet's grid of multipliers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import cycle, product
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from search_engine.architecture.cost import MAX_PARAMS, count
from search_engine.architecture.network import build_graph
from search_engine.architecture.scaling import PAPER_BASES, Scale
from search_engine.architecture.spec import Architecture, Head, Stage, Stem
from search_engine.datasets.dataset import DatasetInfo
from search_engine.errors import InputError
from search_engine.reports.plotting import BLUE, GREEN, GREY, ORANGE, PINK, SERIES, SKY
from search_engine.reports.view import Row
from search_engine.search.config import SearchConfig
from search_engine.spaces.fixed import MOST_NETWORKS
from search_engine.spaces.pretrained import Backbone
from search_engine.studies.base import Done, Epochs, Network, Run, Runs, Steps, Study, TargetMs, fitted_network
from search_engine.studies.sections import (
    MODEL_COLUMNS,
    Section,
    Series,
    columns,
    difference,
    model_line,
    series_figure,
)

Base = Annotated[float, Field(ge=1, le=4)]
Multipliers = Annotated[tuple[Annotated[float, Field(ge=0.05, le=16)], ...], Field(min_length=1, max_length=16)]
GRID, FAMILY, HEIRS, LARGEST = "Grid search", "Family", "Family from the baseline’s weights", "Largest that fits"
BASELINE = "Baseline"
# How far alpha x beta^2 x gamma^2 may be from 2, and the values of phi among which a latency is solved for.
_TOLERANCE, _LADDER = 0.1, np.arange(-6, 8.01, 0.125).tolist()


def small_baseline(data: DatasetInfo, share: float) -> Architecture:
    """In B0's manner, but quick to train. Its input is this share of the images' side, or of 64 px."""
    side = max(8, round(share * min(64, max(data.resolution))))
    design: dict[str, Any] = {"activation": "swish", "se_ratio": 0.25, "stride": 2, "layers": 2, "expansion": 3}
    return Architecture(
        resolution=(side, side),
        channels=data.channels,
        classes=len(data.classes),
        stem=Stem(width=16, stride=1 if side < 40 else 2, activation="swish"),
        stages=(Stage(width=24, **design), Stage(width=40, **design)),
        head=Head(width=96, activation="swish"),
    )


def scaled(base: Architecture, scales: Mapping[str, Scale], keep_head: bool = False) -> dict[str, Architecture]:
    """Without those that pass a network's limits."""
    networks = {}
    for title, scale in scales.items():
        with suppress(InputError):
            if count(build_graph(network := scale.apply(base, keep_head)).layers).params <= MAX_PARAMS:
                networks[title] = network
    return networks


def ladder(base: Architecture, bases: Scale, most_phi: float = np.inf) -> dict[str, Architecture]:
    """Ever larger networks, for a search that takes the largest within its target."""
    scales = {}
    for phi in (phi for phi in _LADDER if phi <= most_phi):
        with suppress(InputError):
            scales[f"phi {phi:g}"] = bases.power(phi)
    return scaled(base, scales)


def _left_out(wanted: int, built: int) -> str:
    return f" {wanted - built} of the networks were left out as past a network’s limits." if built < wanted else ""


class _OfANetwork(Study):
    network: Network = Field(
        default=None, description="A preset’s input shrinks to the images’ size. With none, a small one like B0."
    )
    cut_from: Backbone | None = Field(
        default=None, title="ImageNet weights", description="Only for this preset, or a network cut from it."
    )
    epochs: Epochs = Field(default=3, description="For each network.")

    @model_validator(mode="after")
    def _weights_suit_the_network(self) -> Self:
        if self.cut_from and not isinstance(self.network, Architecture) and self.network != self.cut_from:
            raise ValueError(f"the weights of {self.cut_from} are only for that preset, or a network cut from it")
        return self

    def base(self, data: DatasetInfo, share: float) -> Architecture:
        return fitted_network(self.network, data) if self.network else small_baseline(data, share)

    def train(self, networks: Mapping[str, Architecture], space: Mapping[str, Any] = {}, **more: Any) -> SearchConfig:
        return self.list_search(networks, {"cut_from": self.cut_from, **space}, trial_epochs=self.epochs, **more)


class CompoundScaling(_OfANetwork):
    paper, title = "EfficientNet", "Compound scaling"
    summary = "Search a grid for alpha, beta and gamma, then grow a family over phi beside scaling along one axis."
    claim = "At equal MACs, scaling depth, width and resolution together is more accurate than scaling one of them."

    study: Literal["scaling"] = "scaling"
    bases: tuple[Base, Base, Base] | None = Field(
        default=None, title="Alpha, beta, gamma", description="Skips the grid search. The paper’s: 1.2, 1.1, 1.15."
    )
    step: float = Field(default=0.1, ge=0.05, le=0.5, title="Grid spacing")
    phis: tuple[Annotated[float, Field(ge=-6, le=10)], ...] = Field(
        default=(1, 2), max_length=16, title="Values of phi", description="Each step up about doubles the MACs."
    )
    target_ms: TargetMs = Field(default=None, description="Also train the largest member that is measured within it.")
    single_axes: bool = Field(default=True, title="Also scale by depth, width and resolution alone")
    inherit: bool = Field(default=False, title="Also train the family from the baseline’s weights")

    @model_validator(mode="after")
    def _has_something_to_do(self) -> Self:
        if self.bases and not (self.phis or self.target_ms):
            raise ValueError("with the bases given, give values of phi or a target")
        return self

    @property
    def grid(self) -> dict[str, Scale]:
        values = np.arange(1, 2 + _TOLERANCE, self.step).round(6).tolist()
        points = [Scale(depth=d, width=w, resolution=r) for d, w, r in product(values, repeat=3)]
        return {str(scale): scale for scale in [PAPER_BASES, *points] if abs(scale.growth - 2) <= _TOLERANCE + 1e-9}

    def _grid_rows(self, run: Run) -> list[tuple[Scale, Row]]:
        """The most accurate first."""
        grid = self.grid
        rows = [(grid[title], row) for title, row in run.rows_of(scaled(run.networks[0], grid))]
        return sorted(rows, key=lambda pair: -pair[1].trial.val_accuracy if pair[1].trial else 0)

    def _bases(self, grid: Run | None) -> Scale:
        if self.bases:
            return Scale(depth=self.bases[0], width=self.bases[1], resolution=self.bases[2])
        if not (rows := [pair for pair in self._grid_rows(grid) if pair[1].trial] if grid else []):
            raise InputError("No network of the grid could be trained.")
        return rows[0][0]

    def _ways(self, bases: Scale, alone: bool) -> dict[str, Scale]:
        """Ways to scale, each by its bases. The single axes grow as fast as the compound does."""
        ways, root = {"Compound": bases}, bases.growth**0.5
        if alone:
            ways |= {"Depth": Scale(depth=root**2), "Width": Scale(width=root), "Resolution": Scale(resolution=root)}
        return ways | ({"Paper’s bases": PAPER_BASES} if alone and bases != PAPER_BASES else {})

    def _members(self, base: Architecture, way: str, bases: Scale) -> dict[str, Architecture]:
        scales = {}
        for phi in sorted({0, *self.phis}):
            with suppress(InputError):
                scales[f"{way}, phi {phi:g}" if phi else BASELINE] = bases.power(phi)
        return scaled(base, scales)

    def steps(self, data: DatasetInfo, done: Done) -> Steps:
        base = self.base(data, share=0.5)
        if not self.bases:
            yield GRID, self.train({BASELINE: base} | scaled(base, self.grid), finalists=1)
        bases = self._bases(None if self.bases else Run(0, done[GRID]))
        family = {BASELINE: base}
        for way, own in self._ways(bases, self.single_axes).items():
            family |= self._members(base, way, own)
        if self.phis:
            yield FAMILY, self.train(family)
        if self.phis and self.inherit:
            yield HEIRS, self.train({BASELINE: base} | self._members(base, "Compound", bases), {"inherit": True})
        if self.target_ms:
            yield LARGEST, self.train(ladder(base, bases), {"take": "largest"}, reward={"target": self.target_ms})

    def sections(self, runs: Runs) -> Iterator[Section]:
        if grid := runs.get(GRID):
            yield self._grid_section(grid)
        if (family := runs.get(FAMILY)) and (grid or self.bases):
            yield from self._family_sections(family, self._bases(grid), runs.get(HEIRS))
        if largest := runs.get(LARGEST):
            yield largest_section(largest)

    def _grid_section(self, run: Run) -> Section:
        rows, base = self._grid_rows(run), run.rows_of({BASELINE: run.networks[0]})
        points = [(str(scale), row) for scale, row in rows]
        paper = [(str(scale), row) for scale, row in rows if scale == PAPER_BASES]
        finding = "Alpha × beta² × gamma² is within 0.1 of 2. Layers and widths are rounded, so real MACs vary more."
        if run.view.state.phase == "done" and rows and (best := rows[0][1].trial):
            tied = sum(bool(row.trial and row.trial.is_tied_with(best)) for _, row in rows[1:])
            finding = f"The best is {rows[0][0]}; {tied} of the other {len(rows) - 1} are within its noise. {finding}"
        series = [
            Series("Grid", run.search, points, BLUE, ""),
            Series("The best", run.search, points[:1], GREEN, ""),
            Series("Paper’s bases", run.search, paper, ORANGE, ""),
            Series(BASELINE, run.search, base, GREY, ""),
        ]
        return Section(
            title="Step one: alpha, beta and gamma",
            finding=finding,
            figure=series_figure(series, "macs"),
            columns=(*columns(("Alpha", "g"), ("Beta", "g"), ("Gamma", "g")), *MODEL_COLUMNS),
            lines=tuple(model_line(run.search, row, s.depth, s.width, s.resolution) for s, row in rows),
        )

    def _family_sections(self, run: Run, bases: Scale, heirs: Run | None) -> Iterator[Section]:
        def series(run: Run, way: str, own: Scale, color: str) -> Series:
            rows = run.rows_of(self._members(run.networks[0], way, own))
            dash = "solid" if way == "Compound" else "dot"
            return Series(way, run.search, rows, color, dash)

        ways = self._ways(bases, self.single_axes).items()
        lines = [series(run, *way, color) for way, color in zip(ways, (BLUE, GREEN, PINK, SKY, ORANGE), strict=False)]
        rows = dict(pair for one in lines for pair in one.rows)
        top = f", phi {max(self.phis):g}"
        ends = {way: row.trial for way, _ in ways if (row := rows.get(way + top)) and row.trial}
        finding = f"The bases are {bases}."
        compound, name = "Compound", "Compound scaling"
        if sum(factor != 1 for _, factor in bases) == 1:
            compound, name = "Paper’s bases", "Scaling by the paper’s bases"
            finding = f"The bases scale only {str(bases).split()[0]}, so their family is that axis’s."
        if compound in ends and (alone := ends.keys() & {"Depth", "Width", "Resolution"}):
            rival = max(sorted(alone), key=lambda way: ends[way].val_accuracy)
            names = f"{name} at phi {max(self.phis):g}", f"the best single axis, {rival.lower()},"
            finding += " " + difference(names[0], ends[compound], names[1], ends[rival])
        if run.view.state.phase == "done":
            finding += _left_out(1 + len(ways) * len({*self.phis} - {0}), len(rows))
        yield Section(title="Step two: the family against MACs", finding=finding, figure=series_figure(lines, "macs"))
        yield Section(
            title="The family against measured latency",
            figure=series_figure(lines),
            columns=(*columns("Network"), *MODEL_COLUMNS),
            lines=tuple(model_line(run.search, row, title) for title, row in rows.items()),
        )
        if heirs:
            inherited = series(heirs, "Compound", bases, BLUE)
            without = {title: 100 * row.trial.val_accuracy for title, row in rows.items() if row.trial}
            yield Section(
                title=HEIRS,
                finding="Each member starts from the trained baseline. That is more training than the family above "
                "has had, so the two share no front.",
                figure=series_figure([inherited]),
                columns=(*columns("Network"), *MODEL_COLUMNS, *columns(("Validation without (%)", ".1f"))),
                lines=tuple(
                    model_line(heirs.search, row, title, last=[without.get(title)]) for title, row in inherited.rows
                ),
            )


def largest_section(run: Run) -> Section:
    view, finding = run.view, ""
    if chosen := next((row for row in view.rows if row.sampled and row.latency_ms), None):
        larger = [row for row in view.rows if row.choices > chosen.choices and row.latency_ms]
        finding = f"The largest within {view.reward.target:.3g} ms is {chosen.name}, at {chosen.latency_ms:.3g} ms."
        if after := min(larger, key=lambda row: row.choices, default=None):
            finding += f" The next, {after.name}, takes {after.latency_ms:.3g} ms."
    return Section(
        title="The largest that fits the measured latency",
        finding=finding or view.state.message,
        columns=(*columns("Timed"), *MODEL_COLUMNS),
        lines=tuple(model_line(run.search, row, row.name) for row in sorted(view.rows, key=lambda row: row.choices)),
    )


class MultiplierGrid(_OfANetwork):
    paper, title = "MnasNet", "Width multiplier and input size"
    summary = "Train a network at each combination of these multipliers."
    claim = "One found network covers a wide range of latencies when its width and its input are scaled."

    study: Literal["multipliers"] = "multipliers"
    widths: Multipliers = Field(default=(0.5, 0.75, 1, 1.4), title="Width multipliers")
    resolutions: Multipliers = Field(default=(0.57, 0.71, 0.86, 1), title="Input multipliers")
    depths: Multipliers = Field(default=(1,), title="Depth multipliers")
    keep_head: bool = Field(default=True, title="Keep the head’s width, as MnasNet does")

    @model_validator(mode="after")
    def _is_not_too_long(self) -> Self:
        if (size := len(self.widths) * len(self.resolutions) * len(self.depths)) >= MOST_NETWORKS:
            raise ValueError(f"these multipliers give {size} networks; the most is {MOST_NETWORKS - 1}")
        return self

    def _lines(self) -> dict[str, dict[str, Scale]]:
        lines = {}
        for depth, resolution in product(sorted(set(self.depths)), sorted(set(self.resolutions))):
            scales = (Scale(depth=depth, width=width, resolution=resolution) for width in sorted(self.widths))
            lines[f"Input ×{resolution:.3g}" + f", depth ×{depth:.3g}" * (depth != 1)] = {str(s): s for s in scales}
        return lines

    def steps(self, data: DatasetInfo, done: Done) -> Steps:
        base = self.base(data, share=1)
        scales = {title: scale for line in self._lines().values() for title, scale in line.items()}
        if not (networks := scaled(base, scales, self.keep_head)):
            raise InputError("Each of these networks is past a network’s limits on layers, width, input or parameters.")
        yield "Grid", self.train({BASELINE: base} | networks)

    def sections(self, runs: Runs) -> Iterator[Section]:
        for run in runs.values():
            series, wanted, base = [], 0, run.networks[0]
            for (name, scales), color in zip(self._lines().items(), cycle(SERIES)):
                rows = run.rows_of(scaled(base, scales, self.keep_head))
                series.append(Series(name, run.search, rows, color))
                wanted += len(scales)
            unscaled = run.rows_of({"unscaled": base})
            listed = [pair for one in series for pair in one.rows]
            yield Section(
                title="Accuracy against latency",
                finding="A line joins the widths at one input size."
                + _left_out(wanted, len(listed)) * (run.view.state.phase == "done"),
                figure=series_figure([*series, Series(BASELINE, run.search, unscaled, GREY, "")]),
                columns=(*columns("Network"), *MODEL_COLUMNS),
                lines=tuple(model_line(run.search, row, title) for title, row in dict(unscaled + listed).items()),
            )
