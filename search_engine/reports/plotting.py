"""What all figures share. A figure is plain data for plotly.js; users' text in it is escaped, as Plotly reads HTML."""

from collections.abc import Sequence
from math import log10
from typing import Any

import numpy as np

from search_engine.strategies.reward import Cost

Figure = dict[str, Any]
Trace = dict[str, Any]
# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a94a3"
SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
COST_TITLES: dict[Cost, str] = {"latency_ms": "Measured latency (ms)", "macs": "MACs", "params": "Parameters"}
# Past this many points, SVG is slow.
MOST_SVG_POINTS = 1500


def _keep_label_inside(shape: dict[str, Any], traces: Sequence[Trace], log: bool) -> None:
    """Near an end of the axis, a line's label goes to the line's inner side."""
    ends = [shape["x0"], *(end(trace["x"]) for trace in traces for end in (min, max))]
    at, low, high = (log10(x) if log else x for x in (shape["x0"], min(ends), max(ends)))
    share = (at - low) / (high - low) if high > low else 0.5
    shape["label"]["xanchor"] = "left" if share < 0.2 else "right" if share > 0.8 else "center"


def figure(traces: Sequence[Trace], x_title: str, y_title: str, **layout: Any) -> Figure:
    axis = {"zeroline": False, "automargin": True, "gridcolor": "rgba(138,148,163,.2)"}
    shown = [trace for trace in traces if trace["x"]]
    legend = layout.pop("showlegend", len(shown) > 1)
    for shape in layout.get("shapes", ()):
        _keep_label_inside(shape, shown, layout.get("xaxis", {}).get("type") == "log")
    return {
        "data": shown,
        "layout": {
            "xaxis": {**axis, "title": {"text": x_title, "standoff": 8}, **layout.pop("xaxis", {})},
            "yaxis": {**axis, "title": {"text": y_title, "standoff": 8}, **layout.pop("yaxis", {})},
            "margin": {"l": 8, "r": 16, "t": 50 if legend else 24, "b": 8},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "showlegend": legend,
            "legend": {
                "orientation": "h",
                "traceorder": "normal",
                "x": 0,
                "y": 1,
                "yref": "container",
                "yanchor": "top",
            },
            "hovermode": "closest",
            "hoverlabel": {"align": "left"},
            "uirevision": x_title,  # a live update keeps the reader's zoom
            **layout,
        },
    }


def line(name: str, x: Sequence[float], y: Sequence[float], color: str, shape: str = "linear", **style: Any) -> Trace:
    drawn = {"color": color, "shape": shape, "width": style.pop("width", 2), "dash": style.pop("dash", "solid")}
    return {"type": "scatter", "mode": "lines", "name": name, "x": list(x), "y": list(y), "line": drawn, **style}


def bars(name: str, values: Sequence[float], edges: np.ndarray, color: str, **style: Any) -> Trace:
    """A histogram of latencies."""
    return {
        "type": "bar",
        "name": name,
        "x": ((edges[:-1] + edges[1:]) / 2).tolist(),
        "y": np.histogram(values, edges)[0].tolist(),
        "width": float(edges[1] - edges[0]) * 0.92,
        "marker": {"color": color},
        "hovertemplate": "%{y} near %{x:.3~g} ms<extra></extra>",
        **style,
    }


def marker_line(x: float, text: str, color: str = RED, height: float = 1) -> dict[str, Any]:
    label = {"text": text, "textposition": "end", "textangle": 0, "yanchor": "bottom"}
    style = {"color": color, "width": 1.5, "dash": "dash"}
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": height, "yref": "paper", "line": style, "label": label}


def cost_axis(costs: Sequence[float]) -> dict[str, Any]:
    """Logarithmic where the costs are far apart."""
    if costs and log10(max(costs) / min(costs)) > 1:
        return {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
    return {"type": "linear"}


def error_bars(values: Sequence[float], intervals: Sequence[tuple[float, float]], color: str) -> dict[str, Any]:
    above = [100 * (high - value) for value, (_, high) in zip(values, intervals, strict=True)]
    below = [100 * (value - low) for value, (low, _) in zip(values, intervals, strict=True)]
    return {"type": "data", "array": above, "arrayminus": below, "color": color, "thickness": 1, "width": 3}
