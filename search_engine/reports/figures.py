"""Figures of latencies, rewards and trainings."""

from collections.abc import Sequence
from html import escape

import numpy as np

from search_engine.reports.pareto_figure import target_lines
from search_engine.reports.plotting import (
    BLUE,
    COST_TITLES,
    GREY,
    ORANGE,
    SERIES,
    Figure,
    bars,
    figure,
    line,
    marker_line,
)
from search_engine.reports.view import SearchView
from search_engine.strategies.reward import Reward
from search_engine.training.spec import Curves


def latency_figure(view: SearchView) -> Figure:
    """The latencies that the search sampled. Networks timed only to learn the space's range are left out."""
    timed = [(row.latency_ms, bool(row.trial_number)) for row in view.rows if row.latency_ms and row.sampled]
    traces = []
    if timed:
        ends = min(timed)[0] * 0.9, max(timed)[0] * 1.1
        edges = np.linspace(*ends, min(40, 10 + len(timed) // 6) + 1)
        for name, color, trained in (("Trained", BLUE, True), ("Only timed", GREY, False)):
            traces.append(bars(name, [latency for latency, was in timed if was == trained], edges, color))
    lines = target_lines(view, "latency_ms")
    tallest = max(map(sum, zip(*(trace["y"] for trace in traces), strict=True)), default=0)
    counts = {"dtick": 1} if tallest < 6 else {}  # or Plotly marks half networks
    return figure(traces, COST_TITLES["latency_ms"], "Networks", shapes=lines, barmode="stack", yaxis=counts)


def reward_figure(reward: Reward) -> Figure:
    """What the reward makes of a fixed accuracy, from a quarter of the target to twice it."""
    ratios = np.union1d(np.linspace(0.25, 2, 50), [1]).tolist()
    factors = [reward.replace(target=1).value(1, ratio) for ratio in ratios]
    trace = line("Reward", ratios, factors, BLUE, hovertemplate="×%{y:.3f} at %{x:.2f} of the target<extra></extra>")
    return figure([trace], "Cost, as a multiple of the target", "Reward ÷ accuracy", shapes=[marker_line(1, "Target")])


def samples_figure(measurements: Sequence[tuple[str, Sequence[float]]], latency_ms: float | None = None) -> Figure:
    """The runs of named measurements. The slowest few share a bar, so that they do not squeeze the rest."""
    tops = [float(min(np.percentile(samples, 98), 1.5 * np.median(samples))) for _, samples in measurements]
    low, alone = min(min(samples) for _, samples in measurements), len(measurements) == 1
    edges = np.linspace(low * 0.99, max(tops) * 1.01, 31 if alone else 81)
    traces = [
        bars(escape(name), np.minimum(samples, top).tolist(), edges, color, opacity=1 if alone else 0.7)
        for (name, samples), top, color in zip(measurements, tops, SERIES, strict=False)
    ]
    shapes = [marker_line(latency_ms, "Latency")] if latency_ms else []
    return figure(traces, "Latency of one run (ms)", "Runs", shapes=shapes, barmode="overlay")


def _joined(trainings: Sequence[Curves], name: str) -> tuple[list[float], list[float]]:
    """One curve of trainings that follow one another."""
    epochs, values, start = [], [], 0.0
    for curves in trainings:
        for epoch, value in getattr(curves, name):
            epochs.append(round(start + epoch, 3))
            values.append(value)
        start += max((epoch for epoch, _ in curves.loss), default=0)
    return epochs, values


def curves_figure(trainings: Sequence[Curves], metric: str = "accuracy") -> Figure:
    epochs, accuracies = _joined(trainings, "val_accuracy")
    traces = [
        line("Training loss", *_joined(trainings, "loss"), BLUE),
        line(f"Validation {metric}", epochs, [100 * a for a in accuracies], ORANGE, mode="lines+markers", yaxis="y2"),
    ]
    right = {"overlaying": "y", "side": "right", "showgrid": False, "automargin": True, "tickmode": "auto"}
    return figure(traces, "Epoch", "Training loss", yaxis2={"title": {"text": f"Validation {metric} (%)"}, **right})


def losses_figure(models: Sequence[tuple[str, Sequence[Curves]]]) -> Figure:
    pairs = zip(models, SERIES, strict=False)
    traces = [line(escape(name), *_joined(trainings, "loss"), color) for (name, trainings), color in pairs]
    return figure(traces, "Epoch", "Training loss")
