"""A preview laid out for its template. Places and sizes are in percent."""

from decimal import Decimal
from math import log, sqrt
from typing import Any

from search_engine.architecture.network import outline
from search_engine.latency.predictor import LEAST_FOR_ERROR
from search_engine.reports.space_preview import Spread
from search_engine.strategies.reward import Cost, format_cost
from webapp.spaces.previews import PreviewAnswer, PreviewQuestion

_TITLES = {"latency_ms": "Latency", "macs": "MACs", "params": "Parameters"}
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
# The extremes are plotted with a margin, so that a target beyond them shows as beyond them.
_MARGIN = 5


def format_size(size: int) -> str:
    if size < 10**7:
        return f"{size:,}"
    digits, exponent = f"{Decimal(size):.1e}".split("e+")  # too large for a float at the limits
    return f"{digits} × 10{exponent.translate(_RAISED)}"


def _short(value: float, cost: Cost) -> str:
    text = format_cost(value, cost)
    return text if cost == "latency_ms" else text.split()[0]


def _histogram(cost: Cost, spread: Spread, target: float | None) -> dict[str, Any]:
    def place(value: float) -> float:
        span, offset = log(spread.most / spread.least), log(value) - log(spread.least)
        along = offset / span if span else (offset > 0) * 2 - (offset < 0)
        return min(100, max(0, _MARGIN + (100 - 2 * _MARGIN) * along))

    width = (100 - 2 * _MARGIN) / len(spread.counts)
    target_x = place(target) if target else None
    bars = [
        {"x": x, "height": 100 * count / max(spread.counts), "over": target_x is not None and x + width / 2 > target_x}
        for at, count in enumerate(spread.counts)
        if count and (x := _MARGIN + at * width)
    ]
    return {
        **{"cost": cost, "title": _TITLES[cost], "spread": spread, "bars": bars, "bar_width": 0.85 * width},
        **{"target": target, "target_x": target_x, "reference_x": place(spread.reference)},
        "short": {name: _short(getattr(spread, name), cost) for name in ("least", "median", "most", "reference")},
        "varies": spread.most > spread.least,
        "unreachable": bool(target and target < spread.least),
    }


def lay_out(question: PreviewQuestion, answer: PreviewAnswer) -> dict[str, Any]:
    parts, (height, width) = outline(answer.reference), answer.reference.resolution
    widest = max(part.shape.channels for part in parts[:-1])
    latency, timed_ms = answer.spreads.get("latency_ms"), answer.timed_ms
    return {
        "answer": answer,
        "size": format_size(answer.size),
        "measure_on": str(question.measure_on),
        "least_timed": LEAST_FOR_ERROR,
        "extrapolated": latency and timed_ms and not timed_ms[0] <= latency.median <= timed_ms[1],
        "histograms": [
            _histogram(cost, spread, question.target if cost == question.cost else None)
            for cost, spread in answer.spreads.items()
        ],
        "maps": [
            {
                "part": part,
                "side": 100 * sqrt(part.shape.height * part.shape.width / (height * width)),
                "depth": min(100, 100 * part.shape.channels / widest),
            }
            for part in parts
        ],
    }
