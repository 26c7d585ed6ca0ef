"""Studies that run searches which differ in one thing, and compare them."""

from abc import abstractmethod
from collections.abc import Iterator
from html import escape
from statistics import median
from typing import Any, Literal

import numpy as np
from pydantic import Field

from search_engine.architecture.scaling import PAPER_BASES
from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import DatasetInfo
from search_engine.errors import InputError
from search_engine.reports.pareto_figure import searches_figure, target_lines
from search_engine.reports.plotting import BLUE, GREEN, ORANGE, PINK, SERIES, SKY, Figure, bars
from search_engine.reports.view import SearchView
from search_engine.search.config import MOST_TRIALS, SearchConfig
from search_engine.spaces.factorised import FactorisedSpace
from search_engine.spaces.papers import like_b0, with_se
from search_engine.strategies.reward import HARD, Cost
from search_engine.studies.base import (
    REFERENCE,
    Done,
    Epochs,
    Network,
    Run,
    Runs,
    StageSpaceOrName,
    Steps,
    Study,
    TargetMs,
    fitted_network,
    fitted_space,
    recommended,
)
from search_engine.studies.scaling import ladder, largest_section
from search_engine.studies.sections import (
    MODEL_COLUMNS,
    Section,
    Series,
    columns,
    difference,
    model_line,
    series_figure,
)

Strategy = Literal["ppo", "evolution", "auto", "random"]


def _sampled_ms(view: SearchView) -> list[float]:
    return [row.latency_ms for row in view.rows if row.latency_ms and row.sampled]


def _over_histograms(runs: Runs, pareto: Figure) -> Figure:
    """As MnasNet draws it: the sampled latencies under the Pareto plot, on one axis."""
    samples = {name: _sampled_ms(run.view) for name, run in runs.items()}
    if not pareto["data"]:
        return pareto
    edges, layout = np.linspace(0, 1.02 * max(max(ms, default=0) for ms in samples.values()), 31), pareto["layout"]
    histograms = [
        bars(
            escape(name),
            ms,
            edges,
            color,
            yaxis="y2",
            width=0.45 * edges[1],
            showlegend=False,
            legendgroup=color,
        )
        for (name, ms), color in zip(samples.items(), SERIES, strict=False)
    ]
    axes = {
        "xaxis": {**layout["xaxis"], "type": "linear", "dtick": None, "anchor": "y2"},
        "yaxis": {**layout["yaxis"], "domain": [0.36, 1]},
        "yaxis2": {**layout["yaxis"], "domain": [0, 0.3], "title": {"text": "Sampled", "standoff": 8}},
    }
    return {"data": [*pareto["data"], *histograms], "layout": {**layout, **axes, "barmode": "group"}}


def comparison(runs: Runs, cost: Cost = "latency_ms", title: str = "The searches side by side") -> Section:
    if not (runs := {name: run for name, run in runs.items() if name != REFERENCE}):
        return Section(title=title, finding="No search has begun yet.")
    first = next(iter(runs.values())).view
    plot = searches_figure([(run.search, name, run.view) for name, run in runs.items()], cost)
    plot["layout"]["shapes"] = target_lines(first, cost)
    lines, scores = [], []
    for name, (search, view) in runs.items():
        if (best := view.recommended) and (score := best.final or best.trial):
            costs = [row.cost(cost) for row in view.rows if row.latency_ms and row.sampled]
            within = 100 * sum(cost <= (first.state.target or 0) for cost in costs) / len(costs)
            lines.append(
                model_line(search, best, name, best.name, last=[len(view.trials), median(_sampled_ms(view)), within])
            )
            scores.append((name, score))
    said = [
        difference(f"The model of “{scores[0][0]}”", scores[0][1], f"that of “{name}”", score)
        for name, score in scores[1:]
    ]
    return Section(
        title=title,
        finding=" ".join([*said, "Each search ran once. Dots are trials, and diamonds finalists."]),
        figure=_over_histograms(runs, plot) if cost == "latency_ms" else plot,
        columns=(
            *columns("Search", "Recommended"),
            *MODEL_COLUMNS,
            *columns(("Trials", ","), ("Median sample (ms)", "#.3g"), ("Within target (%)", ".0f")),
        ),
        lines=tuple(lines),
    )


class _Searches(Study):
    """The lengths are fixed, not fitted to a time, so that each search trains its networks alike."""

    space: StageSpaceOrName = "tiny"
    strategy: Strategy = Field(default="evolution", description="The paper’s, ppo, needs hundreds of trials to learn.")
    trials: int = Field(default=48, ge=2, le=MOST_TRIALS, description="For each search.")
    epochs: Epochs = Field(default=0.5, description="For each trial.")
    final_epochs: Epochs = Field(default=5, description="For each search’s best trial.")

    def explore(self, space: FactorisedSpace, **reward: Any) -> SearchConfig:
        lengths = {"trials": self.trials, "trial_epochs": self.epochs, "final_epochs": self.final_epochs}
        return self.search(space=space, strategy=self.strategy, reward=reward, finalists=1, **lengths)

    def sections(self, runs: Runs) -> Iterator[Section]:
        yield comparison(runs)


class B0Search(_Searches):
    paper, title = "EfficientNet", "A search in B0’s manner"
    summary = "Search MnasNet’s choices with swish and SE throughout, rewarded on MACs with w = -0.07."
    claim = "This search, with a target of 400M MACs, gave the baseline B0."

    study: Literal["b0-search"] = "b0-search"
    strategy: Strategy = "ppo"
    target_macs: float | None = Field(
        default=None, gt=0, title="Target (MACs)", description="Without one, the reference network’s."
    )

    def steps(self, data: DatasetInfo, done: Done) -> Steps:
        config = self.explore(like_b0(fitted_space(self.space, data)), cost="macs", target=self.target_macs)
        yield "Search", config.replace(finalists=3)

    def sections(self, runs: Runs) -> Iterator[Section]:
        for search, view in runs.values():
            yield Section(
                title="Accuracy against MACs",
                finding=view.conclusion(),
                figure=comparison(runs, "macs").figure,
                columns=(*columns("Finalist"), *MODEL_COLUMNS),
                lines=tuple(model_line(search, row, row.name) for row in view.trials if row.final),
            )


class _Ablation(_Searches):
    paper = "MnasNet"

    target_ms: TargetMs = Field(default=None, description="Without one, a tenth over the reference’s latency.")

    def steps(self, data: DatasetInfo, done: Done) -> Steps:
        space = fitted_space(self.space, data)
        target_ms = yield from self.shared_target(self.target_ms, space, data, done)
        yield from self.searches(space, target_ms, data, done)

    @abstractmethod
    def searches(self, space: FactorisedSpace, target_ms: float, data: DatasetInfo, done: Done) -> Steps: ...


class Constraint(_Ablation):
    title = "Soft against hard constraint"
    summary = "The same search with the soft reward (both exponents −0.07) and with the hard one (0 and −1)."
    claim = "The hard constraint keeps the samples under the target; the soft one spreads them along the front."

    study: Literal["constraint"] = "constraint"

    def searches(self, space: FactorisedSpace, target_ms: float, data: DatasetInfo, done: Done) -> Steps:
        yield "Soft", self.explore(space, target=target_ms)
        yield "Hard", self.explore(space, target=target_ms, alpha=HARD[0], beta=HARD[1])


class Objective(_Ablation):
    title = "Accuracy alone against the reward"
    summary = "The same search with the multi-objective reward, and with latency ignored."
    claim = "A search for accuracy alone finds far slower networks: 183 ms against 100 ms, for two points more."

    study: Literal["objective"] = "objective"

    def searches(self, space: FactorisedSpace, target_ms: float, data: DatasetInfo, done: Done) -> Steps:
        yield "Multi-objective", self.explore(space, target=target_ms)
        # With room for a timing that comes out slower, so that no network is ruled out.
        unbounded = 2 * max(done["Multi-objective"].state.reachable or ())
        yield "Accuracy alone", self.explore(space, target=unbounded, alpha=0, beta=0)


class Factorisation(_Ablation):
    title = "One layer design against the factorised space"
    summary = "The same search where each stage has its own layer design, and where all stages share one."
    claim = "The factorised space gives a faster and more accurate network than one repeated cell does."

    study: Literal["factorisation"] = "factorisation"

    def searches(self, space: FactorisedSpace, target_ms: float, data: DatasetInfo, done: Done) -> Steps:
        yield "Factorised", self.explore(space.replace(one_design=False), target=target_ms)
        yield "One design", self.explore(space.replace(one_design=True), target=target_ms)


class SqueezeExcite(_Ablation):
    title = "With and without SE"
    summary = "The same search with squeeze-and-excitation among the choices, and without it."
    claim = "At equal latency, the network found with SE is the more accurate."

    study: Literal["se"] = "se"

    def searches(self, space: FactorisedSpace, target_ms: float, data: DatasetInfo, done: Done) -> Steps:
        yield "With SE", self.explore(with_se(space, (0, 0.25)), target=target_ms)
        yield "Without SE", self.explore(with_se(space, (0,)), target=target_ms)


def _trained_alike(run: Run, title: str, finding: str) -> Section:
    colors = BLUE, ORANGE, GREEN, PINK, SKY
    series = [
        Series(row.name, run.search, [(row.name, row)], c, "") for row, c in zip(run.view.rows, colors, strict=False)
    ]
    return Section(
        title=title,
        finding=finding,
        figure=series_figure(
            series, shapes=target_lines(run.view, "latency_ms") if run.view.config.reward.target else []
        ),
        columns=(*columns("Network"), *MODEL_COLUMNS),
        lines=tuple(model_line(run.search, row, row.name) for row in run.view.rows),
    )


class LayerTypes(_Ablation):
    title = "A found network against one layer type"
    summary = "Train a found network beside variants that keep its sizes and use one kind of MBConv throughout."
    claim = "The mix of layer types gives a better trade of accuracy for latency than any one type."

    study: Literal["layer-types"] = "layer-types"
    network: Network = Field(default=None, description="Without one, a search finds it first.")
    final_epochs: Epochs = Field(default=5, description="For the found network, and for each variant.")

    def steps(self, data: DatasetInfo, done: Done) -> Steps:
        return self._variants(fitted_network(self.network, data)) if self.network else super().steps(data, done)

    def searches(self, space: FactorisedSpace, target_ms: float, data: DatasetInfo, done: Done) -> Steps:
        yield "Search", self.explore(space, target=target_ms)
        yield from self._variants(recommended(done["Search"], data))

    def _variants(self, found: Architecture) -> Steps:
        def throughout(expansion: int, kernel: int) -> Architecture:
            design = {"block": "mbconv", "expansion": expansion, "later_expansions": (), "kernel": kernel}
            return found.replace(stages=[s.replace(**design, se_ratio=0, skip="identity") for s in found.stages])

        variants = {f"MBConv{e} {k}×{k}": throughout(e, k) for e in (3, 6) for k in (3, 5)}
        yield "Variants", self.list_search({"The found network": found} | variants, trial_epochs=self.final_epochs)

    def sections(self, runs: Runs) -> Iterator[Section]:
        if run := runs.get("Variants"):
            scored = [(row.name, row.trial) for row in run.view.rows if row.trial]
            finding = ""
            if len(scored) == len(run.networks) > 1:
                name, best = max(scored[1:], key=lambda pair: pair[1].val_accuracy)
                finding = difference(*scored[0], f"the most accurate variant, {name},", best)
            yield _trained_alike(run, "One layer type throughout", finding)
        if search := runs.get("Search"):
            yield comparison({"Search": search}, title="The search that found it")


class ScaleOrSearch(_Ablation):
    title = "Scale down or search again"
    summary = "Shrink a found network to a smaller target, and search again at that target. Both are trained alike."
    claim = "At 22 ms, a new search is 0.8 to 1.9 points more accurate than the scaled-down A1."

    study: Literal["scale-or-search"] = "scale-or-search"
    share: float = Field(
        default=0.6, gt=0, lt=1, title="Smaller target", description="As a share of the found network’s latency."
    )

    def searches(self, space: FactorisedSpace, target_ms: float, data: DatasetInfo, done: Done) -> Steps:
        yield "Search", self.explore(space, target=target_ms)
        found, best = recommended(done["Search"], data), done["Search"].recommended
        target = self.share * (best.cost("latency_ms") if best else 0)
        if target < min(done["Search"].state.reachable or ()):
            raise InputError(f"This space has no network within {target:.3g} ms. Choose a larger share or target.")
        smaller = ladder(found, PAPER_BASES.replace(depth=1), most_phi=0)
        yield "Scale down", self.list_search(smaller, {"take": "largest", "train": False}, reward={"target": target})
        yield "Search again", self.explore(space, target=target)
        shrunk = next(row for row in done["Scale down"].rows if row.sampled)
        networks = {
            "Searched again": recommended(done["Search again"], data),
            "Scaled down": Run(0, done["Scale down"]).networks[shrunk.choices[0]],
        }
        yield "Trained alike", self.list_search(networks, trial_epochs=self.final_epochs, reward={"target": target})

    def sections(self, runs: Runs) -> Iterator[Section]:
        if run := runs.get("Trained alike"):
            scores = [row.trial for row in run.view.rows if row.trial]
            said = difference("The new search’s", scores[0], "the scaled-down network", scores[1]) if scores[1:] else ""
            yield _trained_alike(run, "At the smaller target", said)
        if searches := {name: runs[name] for name in ("Search", "Search again") if name in runs}:
            yield comparison(searches)
        if run := runs.get("Scale down"):
            yield largest_section(run)
