"""How a search went, and what it learned of its space."""

from bisect import bisect
from collections.abc import Sequence
from math import log

import numpy as np

from search_engine.reports.plotting import BLUE, COST_TITLES, GREEN, MOST_SVG_POINTS, ORANGE, Figure, figure, line
from search_engine.reports.view import Row, SearchView, heading
from search_engine.spaces.base import Decision

_WINDOWS = 12
LEAST_TRIALS_TO_EXPLAIN = 12
_MOST_CHOICES_SHOWN = 10


def _thinned(values: Sequence[float]) -> list[float]:
    return list(values[:: len(values) // MOST_SVG_POINTS + 1])


def drift_figure(view: SearchView) -> Figure:
    """The spread of the sampled latencies, for each stretch of the search."""
    latencies = np.array([row.latency_ms for row in view.rows if row.latency_ms and row.sampled])
    windows = (
        np.array_split(np.arange(len(latencies)), min(_WINDOWS, len(latencies) // 4)) if len(latencies) >= 8 else []
    )
    low, q1, median, q3, high = np.reshape(
        [np.percentile(latencies[w], [0, 25, 50, 75, 100]) for w in windows], (-1, 5)
    ).T
    quartiles = {"lowerfence": low, "q1": q1, "median": median, "q3": q3, "upperfence": high}
    trace = {"type": "box", "x": [f"{w[0] + 1}–{w[-1] + 1}" for w in windows], "marker": {"color": BLUE}}
    trace |= {name: values.tolist() for name, values in quartiles.items()}
    return figure([trace], "Networks, in the order sampled", COST_TITLES["latency_ms"], xaxis={"type": "category"})


def hypervolumes(points: Sequence[tuple[float, float]], worst_cost: float, worst_accuracy: float) -> list[float]:
    """The area that the front covers, over accuracy and log cost, after each (cost, accuracy) in turn."""
    front: list[tuple[float, float]] = []
    volumes, volume = [], 0.0
    for cost, accuracy in points:
        at = bisect(front, (cost, 2))
        if cost < worst_cost and accuracy > (front[at - 1][1] if at else worst_accuracy):
            front = [*front[:at], (cost, accuracy), *(point for point in front[at:] if point[1] > accuracy)]
            ends = [cost for cost, _ in front[1:]] + [worst_cost]
            volume = sum(log(end / c) * (a - worst_accuracy) for (c, a), end in zip(front, ends, strict=True))
        volumes.append(volume)
    return volumes


def history_figure(view: SearchView) -> Figure:
    """Hypervolume counts from five points below the first trial's accuracy and twice its cost."""
    done = sorted(view.trained, key=lambda row: row.finished_s or 0)
    minutes, rewards = [(row.finished_s or 0) / 60 for row in done], [view.reward_of(row) or 0 for row in done]
    points = [(row.cost(view.reward.cost), row.trial.val_accuracy) for row in (*view.trained[:1], *done) if row.trial]
    volumes = hypervolumes(points[1:], 2 * points[0][0], points[0][1] - 0.05) if points else []
    traces = [
        line("Reward", _thinned(minutes), _thinned(rewards), BLUE, mode="markers", marker={"size": 5, "opacity": 0.5}),
        line("Best reward", _thinned(minutes), _thinned(np.maximum.accumulate(rewards).tolist()), BLUE, "hv"),
        line("Hypervolume", _thinned(minutes), _thinned([100 * volume for volume in volumes]), GREEN, "hv", yaxis="y2"),
    ]
    right = {"overlaying": "y", "side": "right", "showgrid": False, "automargin": True, "tickmode": "auto"}
    return figure(traces, "Minutes", "Reward", yaxis2={"title": {"text": "Hypervolume"}, **right})


def _label(decision: Decision) -> str:
    return f"{decision.group}: {decision.name.replace('_', ' ')}"


def importances(rows: Sequence[Row], option_counts: Sequence[int], values: np.ndarray) -> np.ndarray:
    """The share of the variance that each choice accounts for, in an additive fit that is shrunk towards nothing."""
    choices = np.array([row.choices for row in rows])
    blocks = [np.eye(count)[choices[:, at]] for at, count in enumerate(option_counts)]
    design, centred = np.hstack(blocks), values - values.mean()
    design -= design.mean(0)
    weights = np.linalg.solve(design.T @ design + 2 * np.eye(design.shape[1]), design.T @ centred)
    parts = np.split(weights, np.cumsum(option_counts)[:-1])
    return np.array([np.var(block @ part) for block, part in zip(blocks, parts, strict=True)]) / (centred.var() or 1)


def importance_figure(view: SearchView) -> Figure:
    rows, decisions, traces = view.trained[-2000:], view.decisions, []
    if len(rows) >= LEAST_TRIALS_TO_EXPLAIN:
        counts = [len(decision.options) for decision in decisions]
        accuracy = importances(rows, counts, np.array([row.trial.val_accuracy for row in rows if row.trial]))
        latency = importances(rows, counts, np.log([row.cost("latency_ms") for row in rows]))
        shown = [at for at in np.argsort(np.maximum(accuracy, latency))[-_MOST_CHOICES_SHOWN:] if counts[at] > 1]
        for name, shares, color in (("Latency", latency, ORANGE), (heading(view.metric), accuracy, BLUE)):
            data = {"x": (100 * shares[shown]).round(1).tolist(), "y": [_label(decisions[at]) for at in shown]}
            traces.append({"type": "bar", "orientation": "h", "name": name, "marker": {"color": color}, **data})
    return figure(traces, "Share of the variance (%)", "", yaxis={"dtick": 1})


def option_text(option: object) -> str:
    if type(option) is tuple:
        return "×".join(map(str, option))
    return f"{option:g}" if isinstance(option, float) else str(option)


def leanings(view: SearchView) -> list[tuple[Decision, list[tuple[str, float]]]]:
    """For each choice, its options with the strategy's own probabilities, or else their shares of late samples."""
    sampled = [row.choices for row in view.rows if row.sampled]
    late, found = np.array(sampled[-max(10, len(sampled) // 4) :]), []
    for at, decision in enumerate(view.decisions if sampled else ()):
        if len(decision.options) > 1:
            shares = np.bincount(late[:, at], minlength=len(decision.options)) / len(late)
            own = view.state.probabilities[at] if view.state.probabilities else shares.tolist()
            found.append((decision, list(zip(map(option_text, decision.options), own, strict=True))))
    return found
