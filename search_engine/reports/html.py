"""One self-contained page about a search."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from search_engine.reports.figures import latency_figure, pareto_figure
from search_engine.reports.view import SearchView
from search_engine.strategies.reward import format_cost


def report_html(title: str, view: SearchView) -> str:
    templates = Environment(loader=PackageLoader(__package__ or "", "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(
        title=title,
        view=view,
        figures={"pareto": pareto_figure(view), "latency": latency_figure(view)},
        format_cost=format_cost,
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )
