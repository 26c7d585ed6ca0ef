"""Accuracy against cost. Short and long trainings each have a front of their own."""

from collections.abc import Container, Sequence
from html import escape
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from search_engine.reports.plotting import (
    BLUE,
    COST_TITLES,
    GREEN,
    GREY,
    MOST_SVG_POINTS,
    ORANGE,
    PINK,
    SERIES,
    Figure,
    Trace,
    cost_axis,
    error_bars,
    figure,
    line,
    marker_line,
)
from search_engine.reports.view import Row, Score, SearchView, format_epochs
from search_engine.search.pareto import pareto_front
from search_engine.strategies.reward import Cost, format_cost

Scored = Sequence[tuple[Row, Score]]


class Outsider(NamedTuple):
    """A model from elsewhere. Its accuracy is only what its owner says."""

    name: str
    latency_ms: float
    val_accuracy: float | None


def _accuracy_title(views: Sequence[SearchView]) -> str:
    return f"Validation {' or '.join(sorted({view.metric for view in views if view.rows})) or 'accuracy'} (%)"


def _hover(row: Row, score: Score, brief: bool) -> str:
    lines = [f"<b>{escape(row.name)}</b>", f"{score.val_accuracy:.1%} after {format_epochs(score.epochs)}"]
    if not brief:
        lines += [" · ".join(format_cost(row.cost(cost), cost) for cost in COST_TITLES)]
    return "<br>".join([*lines, "{}×{} px".format(*row.resolution), *row.stages])


def _points(name: str, scored: Scored, cost: Cost, search: int | None = None, **style: Any) -> Trace:
    """`customdata` holds the networks' numbers, and `meta.search` their search where it is not the page's own."""
    crowded = len(scored) > MOST_SVG_POINTS
    return {
        "type": "scattergl" if crowded else "scatter",
        "mode": "markers",
        "name": escape(name),
        "x": [row.cost(cost) for row, _ in scored],
        "y": [round(100 * score.val_accuracy, 3) for _, score in scored],
        "customdata": [row.number for row, _ in scored],
        "hovertext": [_hover(row, score, crowded) for row, score in scored],
        "hoverinfo": "text",
        "meta": {"search": search},
        **style,
    }


def _frontier(group: str, scored: Scored, cost: Cost, color: str, **style: Any) -> Trace:
    front = pareto_front(scored, lambda pair: pair[0].cost(cost), lambda pair: pair[1].val_accuracy)
    x, y = [row.cost(cost) for row, _ in front], [round(100 * score.val_accuracy, 3) for _, score in front]
    return line(f"{group} front", x, y, color, "hv", legendgroup=group, showlegend=False, hoverinfo="skip", **style)


def _finalists(name: str, scored: Scored, cost: Cost, color: str, **style: Any) -> Trace:
    intervals = error_bars([s.val_accuracy for _, s in scored], [s.val_interval for _, s in scored], color)
    return _points(
        name, scored, cost, error_y=intervals, marker={"color": color, "size": 12, "symbol": "diamond"}, **style
    )


def _trials(view: SearchView) -> Scored:
    return [(row, row.trial) for row in view.rows if row.trial and row.trial.complete]


def _finals(view: SearchView) -> Scored:
    return [(row, row.final) for row in view.rows if row.final and row.final.complete]


def target_lines(view: SearchView, cost: Cost) -> list[dict[str, Any]]:
    reward = view.reward
    elsewhere = view.timed_on and cost == "latency_ms" and not view.asked_reward  # the target was set for another host
    if not reward.target or cost != reward.cost or elsewhere:
        return []
    return [marker_line(reward.target, f"Target {reward.show(reward.target)}")]


def _outsiders(models: Sequence[Outsider], color: str) -> tuple[Trace, list[dict[str, Any]]]:
    """A star for each that has an accuracy, and a line for each that has none."""
    scored = [(escape(m.name), m.latency_ms, m.val_accuracy) for m in models if m.val_accuracy is not None]
    stars = {
        **{"type": "scatter", "mode": "markers+text", "name": "Your models", "showlegend": False, "cliponaxis": False},
        "x": [latency_ms for _, latency_ms, _ in scored],
        "y": [round(100 * accuracy, 3) for *_, accuracy in scored],
        "text": [name for name, *_ in scored],
        "textposition": "bottom center",
        "hovertemplate": "<b>%{text}</b><br>%{x:.3~g} ms, measured<br>%{y}%, as given<extra></extra>",
        "marker": {"color": color, "size": 15, "symbol": "star"},
    }
    unscored = [model for model in models if model.val_accuracy is None]
    heights = cycle((0.9, 0.83, 0.76, 0.69))  # so that neighbours' labels do not meet
    return stars, [marker_line(m.latency_ms, escape(m.name), color, next(heights)) for m in unscored]


def _equal_reward(view: SearchView, trials: Scored) -> list[Trace]:
    """Lines through the best, the median and the upper-quartile reward, kept within the points' range."""
    reward, rewards = view.reward, [value for row, _ in trials if (value := view.reward_of(row))]
    if not rewards or not reward.target:
        return []
    costs, accuracies = zip(*((row.cost(reward.cost), score.val_accuracy) for row, score in trials), strict=True)
    grid = np.union1d(np.geomspace(min(costs) / 1.03, max(costs) * 1.03, 300), [reward.target])
    factor, traces = np.array([reward.value(1, cost) for cost in grid]), []
    for at, level in enumerate(np.unique(np.percentile(rewards, [50, 75, 100]))):
        accuracy = level / factor
        inside = (accuracy >= min(accuracies) - 0.005) & (accuracy <= max(accuracies) + 0.01)
        style: Trace = {"width": 1, "dash": "dot", "legendgroup": "reward", "showlegend": at == 0, "hoverinfo": "skip"}
        traces.append(line("Equal reward", grid[inside].tolist(), (100 * accuracy[inside]).tolist(), GREY, **style))
    return traces


def pareto_figure(
    view: SearchView,
    cost: Cost | None = None,
    edits: Sequence[tuple[int, SearchView]] = (),
    changed: Container[int] | None = None,
    outsiders: Sequence[Outsider] = (),
) -> Figure:
    """`edits` are the searches that trained edited networks of this one.

    With `changed`, the trace of trials holds only those networks, for a reader who has the others already.
    """
    cost, state = cost or view.reward.cost, view.state
    trials, finals = _trials(view), _finals(view)
    sent = trials if changed is None else [pair for pair in trials if pair[0].number in changed]
    cut_short = [(row, score) for row in view.rows for score in (row.trial, row.final) if score and not score.complete]
    baselines = [(row, score) for row, score in (*trials, *finals) if row.baseline]
    best = [(row, score) for row in [view.recommended] if row and (score := row.final or row.trial)]
    dots = {"color": BLUE, "size": 9 if len(trials) < 200 else 5, "opacity": 0.7}
    ring = {"size": 26, "symbol": "circle-open", "line": {"width": 3}, "color": GREEN}
    box = {"size": 18, "symbol": "square-open", "line": {"width": 2}, "color": GREY}
    labels = [f"  {escape(row.name)}" for row, _ in baselines]
    traces = [
        *(_equal_reward(view, trials) if view.asked_reward and cost == view.reward.cost else []),
        _frontier("trials", trials, cost, BLUE),
        _frontier("finalists", finals, cost, ORANGE),
        _points(
            f"Trials, {format_epochs(state.trial_epochs or 0)}",
            sent,
            cost,
            legendgroup="trials",
            uid="trials",
            marker=dots,
        ),
        _points("Cut short by the time limit", cut_short, cost, marker={"color": GREY, "size": 8, "symbol": "x"}),
        _finalists(f"Finalists, {state.final_epochs or 0:g} more", finals, cost, ORANGE, legendgroup="finalists"),
        _points(
            "Baseline",
            baselines,
            cost,
            mode="markers+text",
            text=labels,
            textposition="top left",
            cliponaxis=False,
            marker=box,
        ),
        _points("Recommended", best, cost, marker=ring),
    ]
    for at, (search, edit) in enumerate(edits):
        style: Trace = {"search": search, "legendgroup": "edited"}
        traces.append(
            _points("Edited", _trials(edit), cost, marker={"color": PINK, "size": 10}, showlegend=at == 0, **style)
        )
        traces.append(_finalists("Edited", _finals(edit), cost, PINK, showlegend=False, **style))
    stars, lines = _outsiders(outsiders if cost == "latency_ms" else (), PINK)
    shapes = target_lines(view, cost) + lines
    axis = cost_axis([row.cost(cost) for row, _ in trials] + [shape["x0"] for shape in shapes] + stars["x"])
    title = f"Latency (ms) on {escape(view.timed_on)}" if view.timed_on and cost == "latency_ms" else COST_TITLES[cost]
    return figure([*traces, stars], title, _accuracy_title([view]), xaxis=axis, shapes=shapes, showlegend=True)


def searches_figure(
    searches: Sequence[tuple[int, str, SearchView]], cost: Cost, outsiders: Sequence[Sequence[Outsider]] = ()
) -> Figure:
    """Several searches, or one on several hosts, each as its id, name and view. `outsiders` has a list for each."""
    traces: list[Trace] = []
    costs: list[float] = []
    shapes: list[dict[str, Any]] = []
    for models, color in zip(outsiders, SERIES, strict=False):
        stars, lines = _outsiders(models, color)
        traces, costs, shapes = [*traces, stars], costs + [model.latency_ms for model in models], shapes + lines
    for (search, name, view), color in zip(searches, SERIES, strict=False):
        trials, finals, group = _trials(view), _finals(view), color
        style: Trace = {"search": search, "legendgroup": group}
        traces += [
            _frontier(group, trials, cost, color, width=1, dash="dot"),
            _frontier(group, finals, cost, color),
            _points(name, trials, cost, marker={"color": color, "size": 7, "opacity": 0.55}, **style),
            _finalists(name, finals, cost, color, showlegend=False, **style),
        ]
        costs += [row.cost(cost) for row, _ in trials]
    return figure(
        traces,
        COST_TITLES[cost],
        _accuracy_title([view for *_, view in searches]),
        xaxis=cost_axis(costs),
        shapes=shapes,
        showlegend=True,
    )
