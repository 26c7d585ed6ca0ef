"""One self-contained page about a study."""

from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from search_engine.studies.sections import Section


def report_html(title: str, about: str, sections: Sequence[Section]) -> str:
    templates = Environment(loader=PackageLoader(__package__ or "", "."), autoescape=True, undefined=StrictUndefined)
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    return templates.get_template("report.html").render(title=title, about=about, sections=sections, plotly=plotly)
