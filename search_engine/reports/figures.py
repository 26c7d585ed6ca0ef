"""Plotly figures as plain data. The pages and the HTML report draw the same ones."""

from collections.abc import Sequence
from html import escape
from math import log10
from typing import Any

import numpy as np

from search_engine.reports.view import Row, Score, SearchView, format_epochs
from search_engine.search.pareto import pareto_front
from search_engine.strategies.reward import Cost, format_cost
from search_engine.training.spec import Curves

Figure = dict[str, Any]
# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#8a94a3"
COST_TITLES: dict[Cost, str] = {"latency_ms": "Measured latency (ms)", "macs": "MACs", "params": "Parameters"}
# Past this many points, SVG is slow and WebGL takes over.
_MOST_SVG_POINTS = 1500


def _layout(x_title: str, y_title: str, **more: Any) -> dict[str, Any]:
    axis = {"zeroline": False, "automargin": True, "gridcolor": "rgba(138,148,163,.2)"}
    return {
        "xaxis": {**axis, "title": {"text": x_title, "standoff": 8}, **more.pop("xaxis", {})},
        "yaxis": {**axis, "title": {"text": y_title, "standoff": 8}, **more.pop("yaxis", {})},
        "margin": {"l": 8, "r": 16, "t": 52, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "legend": {"orientation": "h", "x": 0, "y": 1, "yref": "container", "yanchor": "top"},
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
        "showlegend": False,
        "uirevision": x_title,  # a live update keeps the reader's zoom
        **more,
    }


def _marker_line(x: float, text: str) -> dict[str, Any]:
    return {
        **{"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"},
        "line": {"color": RED, "width": 1.5, "dash": "dash"},
        "label": {
            "text": text,
            "textposition": "end",
            "textangle": 0,
            "xanchor": "center",
            "yanchor": "bottom",
            "font": {"color": RED},
        },
    }


def _target_lines(view: SearchView, cost: Cost) -> list[dict[str, Any]]:
    reward = view.reward
    return (
        [_marker_line(reward.target, f"Target {reward.show(reward.target)}")]
        if reward.target and cost == reward.cost
        else []
    )


def _hover(row: Row, score: Score) -> str:
    costs = " · ".join(format_cost(row.cost(cost), cost) for cost in COST_TITLES)
    lines = [f"{score.val_accuracy:.1%} after {format_epochs(score.epochs)}", costs, "{}×{} px".format(*row.resolution)]
    return "<br>".join([f"<b>{escape(row.name)}</b>", *lines, *row.stages])


def _points(name: str, scored: Sequence[tuple[Row, Score]], cost: Cost, **style: Any) -> dict[str, Any]:
    return {
        "type": "scattergl" if len(scored) > _MOST_SVG_POINTS else "scatter",
        "mode": "markers",
        "name": name,
        "x": [row.cost(cost) for row, _ in scored],
        "y": [round(100 * score.val_accuracy, 3) for _, score in scored],
        "customdata": [row.number for row, _ in scored],
        "hovertext": [_hover(row, score) for row, score in scored],
        "hoverinfo": "text",
        **style,
    }


def _frontier(scored: Sequence[tuple[Row, Score]], cost: Cost, group: str, color: str) -> dict[str, Any]:
    front = pareto_front(scored, lambda pair: pair[0].cost(cost), lambda pair: pair[1].val_accuracy)
    line = {"shape": "hv", "color": color, "width": 2}
    return _points(
        f"{group} front", front, cost, mode="lines", line=line, legendgroup=group, showlegend=False, hoverinfo="skip"
    )


def pareto_figure(view: SearchView, cost: Cost | None = None) -> Figure:
    """Short and long trainings each have a front of their own. A point's `customdata` is its network's number."""
    cost = cost or view.reward.cost
    trials = [(row, row.trial) for row in view.rows if row.trial and row.trial.complete]
    cut_short = [(row, row.trial) for row in view.rows if row.trial and not row.trial.complete]
    finals = [(row, row.final) for row in view.rows if row.final]
    intervals = {
        "array": [100 * (score.val_interval[1] - score.val_accuracy) for _, score in finals],
        "arrayminus": [100 * (score.val_accuracy - score.val_interval[0]) for _, score in finals],
        **{"type": "data", "symmetric": False, "color": ORANGE, "thickness": 1, "width": 3},
    }
    baselines = [(row, score) for row, score in trials + finals if row.baseline]
    best = [(row, row.score) for row in view.rows if row.number == view.state.recommended and row.score]
    traces = [
        _frontier(trials, cost, "trials", BLUE),
        _frontier(finals, cost, "finalists", ORANGE),
        _points(
            f"Trials, {format_epochs(view.state.trial_epochs or 0)}",
            trials,
            cost,
            legendgroup="trials",
            marker={"color": BLUE, "size": 9, "opacity": 0.7},
        ),
        _points("Cut short by the time limit", cut_short, cost, marker={"color": GREY, "size": 8, "symbol": "x"}),
        _points(
            f"Finalists, {view.state.final_epochs or 0:g} more",
            finals,
            cost,
            legendgroup="finalists",
            error_y=intervals,
            marker={"color": ORANGE, "size": 12, "symbol": "diamond"},
        ),
        _points(
            "Baseline",
            baselines,
            cost,
            mode="markers+text",
            text=[f"  {escape(row.name)}" for row, _ in baselines],
            textposition="middle right",
            cliponaxis=False,
            marker={"color": GREY, "size": 18, "symbol": "square-open", "line": {"width": 2}},
        ),
        _points(
            "Recommended",
            best,
            cost,
            marker={"color": GREEN, "size": 26, "symbol": "circle-open", "line": {"width": 3}},
        ),
    ]
    shapes = _target_lines(view, cost)
    layout = _layout(
        COST_TITLES[cost],
        "Validation accuracy (%)",
        xaxis=_cost_axis([row.cost(cost) for row, _ in trials], shapes),
        shapes=shapes,
        showlegend=True,
    )
    return {"data": [trace for trace in traces if trace["x"]], "layout": layout}


def _cost_axis(costs: list[float], lines: list[dict[str, Any]]) -> dict[str, Any]:
    """Logarithmic where the costs are far apart."""
    costs = costs + [line["x0"] for line in lines]
    if costs and log10(max(costs) / min(costs)) > 1:
        return {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
    return {"type": "linear"}


def _bars(name: str, values: Sequence[float], edges: np.ndarray, color: str) -> dict[str, Any]:
    return {
        "type": "bar",
        "name": name,
        "x": ((edges[:-1] + edges[1:]) / 2).tolist(),
        "y": np.histogram(values, edges)[0].tolist(),
        "width": float(edges[1] - edges[0]) * 0.92,
        "marker": {"color": color},
        "hovertemplate": "%{y} near %{x:.3~g} ms<extra></extra>",
    }


def latency_figure(view: SearchView) -> Figure:
    """The latencies that the search sampled. The space's extremes, timed only to learn its range, are left out."""
    timed = [row for row in view.rows if row.latency_ms and row.sampled]
    layout = _layout(
        COST_TITLES["latency_ms"],
        "Networks",
        shapes=_target_lines(view, "latency_ms"),
        barmode="stack",
        showlegend=True,
        yaxis={"tickformat": ",d"},
    )
    if not timed:
        return {"data": [], "layout": layout}
    latencies = [row.cost("latency_ms") for row in timed]
    edges = np.histogram_bin_edges(
        latencies, min(40, 10 + len(timed) // 6), (min(latencies) * 0.9, max(latencies) * 1.1)
    )
    groups = [("Trained", BLUE, True), ("Only timed", GREY, False)]
    return {
        "data": [
            _bars(name, [row.cost("latency_ms") for row in timed if bool(row.trial_number) == trained], edges, color)
            for name, color, trained in groups
        ],
        "layout": layout,
    }


def samples_figure(samples_ms: Sequence[float]) -> Figure:
    """One measurement's runs. The slowest few share the last bar, so that they do not squeeze the rest."""
    low, high = min(samples_ms), float(np.percentile(samples_ms, 98))
    edges = np.linspace(low * 0.99, high * 1.01, 31)
    bars = _bars("Runs", np.minimum(samples_ms, high).tolist(), edges, BLUE)
    shapes = [_marker_line(float(np.median(samples_ms)), "Median")]
    return {"data": [bars], "layout": _layout("Latency of one run (ms)", "Runs", shapes=shapes)}


def curves_figure(trainings: Sequence[Curves]) -> Figure:
    """Trainings that follow one another, as one curve of loss and one of validation accuracy."""
    points: dict[str, list[tuple[float, float]]] = {"loss": [], "val_accuracy": []}
    for curves in trainings:
        start = max((epoch for epoch, _ in points["loss"]), default=0)
        for name, series in points.items():
            series.extend((round(start + epoch, 3), value) for epoch, value in getattr(curves, name))

    def line(name: str, series: list[tuple[float, float]], scale: float, **style: Any) -> dict[str, Any]:
        return {
            "type": "scatter",
            "name": name,
            "x": [x for x, _ in series],
            "y": [scale * y for _, y in series],
            **style,
        }

    traces = [
        line("Training loss", points["loss"], 1, mode="lines", line={"color": BLUE}),
        line(
            "Validation accuracy", points["val_accuracy"], 100, mode="lines+markers", line={"color": ORANGE}, yaxis="y2"
        ),
    ]
    right = {
        "title": {"text": "Validation accuracy (%)"},
        "overlaying": "y",
        "side": "right",
        "showgrid": False,
        "automargin": True,
        "tickmode": "auto",
    }
    return {
        "data": [trace for trace in traces if trace["x"]],
        "layout": _layout("Epoch", "Training loss", showlegend=True, yaxis2=right),
    }
