"""One self-contained page about a search."""

from collections.abc import Callable
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from search_engine.reports.figures import latency_figure
from search_engine.reports.insights import history_figure, importance_figure
from search_engine.reports.llr import gradients_figure, predictions_figure
from search_engine.reports.pareto_figure import pareto_figure
from search_engine.reports.plotting import Figure
from search_engine.reports.view import SearchView, heading
from search_engine.strategies.reward import format_cost

_FIGURES: dict[str, Callable[[SearchView], Figure]] = {
    "Accuracy against cost": pareto_figure,
    "Sampled latencies": latency_figure,
    "Reward and hypervolume": history_figure,
    "Which choices matter": importance_figure,
    "Pseudo-gradients": gradients_figure,
    "Predicted against real accuracy": predictions_figure,
}


def report_html(title: str, view: SearchView) -> str:
    templates = Environment(loader=PackageLoader(__package__ or "", "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(
        title=title,
        view=view,
        figures={
            title.replace("Accuracy", heading(view.metric)): figure
            for title, draw in _FIGURES.items()
            if (figure := draw(view))["data"]
        },
        format_cost=format_cost,
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )
