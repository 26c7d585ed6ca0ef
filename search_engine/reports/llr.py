"""What an LLR-NAS search has learned: its pseudo-gradients, and how well they predict."""

from html import escape
from math import isnan
from typing import NamedTuple

from search_engine.reports.plotting import BLUE, GREY, ORANGE, PINK, SERIES, Figure, figure, line
from search_engine.reports.view import Row, SearchView
from search_engine.strategies.base import Outcome
from search_engine.strategies.llr import Neighbourhood


class Gradient(NamedTuple):
    """In points of accuracy. `points` is None where the variants were too few, and `error` where none was spare."""

    block: str
    change: str
    variants: int
    points: float | None
    error: float | None


class Lessons:
    """Fitted again from the trials, as the strategy fits them."""

    def __init__(self, view: SearchView, master: Row) -> None:
        self.view, self.master, self.rows = view, master, {row.choices: row for row in view.trained}
        self.around = Neighbourhood(view.decisions, master.choices, view.config.llr)
        cost = view.reward.cost
        history = {c: Outcome(r.cost(cost), r.trial.val_accuracy) for c, r in self.rows.items() if r.trial}
        self.fit, self.winners = self.around.fit(history), self.around.winners(history, view.reward.target or 0)

    @classmethod
    def of(cls, view: SearchView) -> "Lessons | None":
        master = next((row for row in view.rows if row.number == view.state.master), None)
        return cls(view, master) if master else None

    @property
    def gradients(self) -> list[Gradient]:
        """A width's slope is given for a doubling of the MasterNet's, so that it can stand beside the others."""
        gradients, noise, paper = [], self.fit.noise, self.view.config.llr.fit == "paper"
        for part in self.fit.parts:
            for term, slope, spread in zip(part.block.terms, part.gradients, part.spreads, strict=True):
                step, change = 1, term.name
                if term.size:
                    own = term.size.options[self.master.choices[self.view.decisions.index(term.size)]]
                    step = own if term.size.name == "width" else 1
                    change = term.name.replace(term.size.name, f"{term.size.name} +{step:g}", 1)
                if not isnan(slope):
                    error = None if noise is None else 100 * step * noise * spread
                    gradients.append(Gradient(part.block.name, change, len(part.variants), 100 * step * slope, error))
                elif not paper:  # which has terms for far more types than it tries
                    gradients.append(Gradient(part.block.name, change, len(part.variants), None, None))
        return gradients

    def predictions(self) -> dict[str, list[tuple[Row, float, float]]]:
        """Predicted and real accuracy in percent, of the fit's own samples and of networks that it had not seen."""
        selected, own = set(self.around.selected(list(self.rows))), self.around.resolution(self.master.choices)
        kinds: dict[str, list[tuple[Row, float, float]]] = {"Variants": [], "Selected": [], "At another resolution": []}
        for (choices, row), predicted in zip(self.rows.items(), self.fit.predict(list(self.rows)), strict=True):
            if row.trial and not isnan(predicted):
                kind = (choices in selected) + (self.around.resolution(choices) != own)
                kinds[list(kinds)[kind]].append((row, 100 * float(predicted), 100 * row.trial.val_accuracy))
        return kinds


def gradients_figure(view: SearchView) -> Figure:
    lessons, traces = Lessons.of(view), []
    fitted = [gradient for gradient in lessons.gradients if gradient.points is not None] if lessons else []
    for at, block in enumerate(dict.fromkeys(gradient.block for gradient in fitted)):
        own = [gradient for gradient in fitted if gradient.block == block]
        traces.append(
            {
                "type": "bar",
                "name": block,
                "x": [[block] * len(own), [escape(gradient.change) for gradient in own]],
                "y": [gradient.points for gradient in own],
                "error_y": {"array": [gradient.error or 0 for gradient in own], "color": GREY, "thickness": 1},
                "marker": {"color": SERIES[at % len(SERIES)]},
                "hovertemplate": "%{y:+.2f} points<extra></extra>",
            }
        )
    return figure(traces, "", "Change in accuracy (points)", showlegend=False, xaxis={"dividercolor": GREY})


def predictions_figure(view: SearchView, search: int | None = None) -> Figure:
    kinds = lessons.predictions() if (lessons := Lessons.of(view)) else {}
    traces = [
        line(
            name,
            [predicted for _, predicted, _ in points],
            [real for *_, real in points],
            color,
            mode="markers",
            marker={"size": 9, "opacity": 0.8},
            customdata=[row.number for row, *_ in points],
            meta={"search": search},
            hovertext=[escape(row.name) for row, *_ in points],
            hovertemplate="<b>%{hovertext}</b><br>predicted %{x:.1f}%, real %{y:.1f}%<extra></extra>",
        )
        for (name, points), color in zip(kinds.items(), (BLUE, ORANGE, PINK), strict=False)
    ]
    values = [value for trace in traces for value in trace["x"]]
    ends = [min(values), max(values)] if values else []
    exact = line("Exact", ends, ends, GREY, dash="dot", width=1, hoverinfo="skip")
    return figure([*traces, exact], "Predicted accuracy (%)", "Validation accuracy (%)")
