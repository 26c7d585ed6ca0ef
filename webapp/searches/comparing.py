"""Models side by side, and searches on one plot."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from search_engine.architecture.network import outline
from search_engine.errors import InputError
from search_engine.reports.comparison import PairedTest
from search_engine.reports.differences import paired_difference
from search_engine.reports.figures import losses_figure, samples_figure
from search_engine.reports.pareto_figure import searches_figure
from search_engine.reports.plotting import SERIES
from search_engine.reports.view import Row, Score
from webapp.files import get_store
from webapp.searches import reading, trainings
from webapp.searches.lens import Lens
from webapp.searches.models import Search
from webapp.searches.trained_models import Model, model_at

MOST_COMPARED = len(SERIES)


@dataclass(frozen=True)
class Compared:
    """`against_first` is None for the first model, and where the two cannot be tested on the same images."""

    model: Model
    row: Row
    score: Score | None
    against_first: PairedTest | None


def _chosen(given: list[str], what: str) -> list[list[int]]:
    """Each is whole numbers joined by hyphens."""
    chosen = [text.split("-") for text in dict.fromkeys(given)]
    if not 2 <= len(chosen) <= MOST_COMPARED:
        raise InputError(f"Choose from two to {MOST_COMPARED} {what}s to compare.", what)
    if not all(part.isdecimal() and len(part) < 10 for parts in chosen for part in parts):
        raise InputError(f"That is not a {what}.", what)
    return [list(map(int, parts)) for parts in chosen]


def compare_models(given: list[str]) -> list[Compared]:
    """Each is SEARCH-NUMBER, or SEARCH-NUMBER-TRAINING."""
    chosen = _chosen(given, "model")
    if any(len(parts) not in (2, 3) for parts in chosen):
        raise InputError("A model is named as SEARCH-NUMBER.", "model")
    models = [model_at(*parts) for parts in chosen]
    first, data, compared = models[0].trained, models[0].setup.data, []
    for at, model in enumerate(models):
        own = model.trained if at > 0 and model.setup.data.key == data.key else None
        test = paired_difference(first, own, data, get_store()) if first and own else None
        compared.append(Compared(model, Row.of(model.candidate.record), model.score, test))
    return compared


def differences(searches: list[Search]) -> list[str]:
    """Why these searches' figures are not like for like."""
    aspects = {
        "They use different data, so their accuracies cannot be compared.": lambda s: (
            s.dataset.info and s.dataset.info.key
        ),
        "They were timed on different targets, so their latencies cannot be compared.": lambda s: (
            s.host_id,
            s.config.measure_on,
        ),
        "They were trained for different lengths.": lambda s: (s.state.trial_epochs, s.state.final_epochs),
    }
    return [warning for warning, aspect in aspects.items() if len(set(map(aspect, searches))) > 1]


def _design_rows(models: list[Model]) -> list[tuple[str, list[str]]]:
    def cells(model: Model) -> list[str]:
        parts = outline(model.candidate.record.architecture)
        return [
            f"{p.design} ×{p.layers}, {p.shape.channels} wide" + (f", {p.skip} skip" if p.skip else "") for p in parts
        ]

    designs = list(map(cells, models))
    stages = zip_longest(*(design[1:-1] for design in designs), fillvalue="–")
    return [
        ("Input", ["{}×{} px".format(*model.candidate.record.architecture.resolution) for model in models]),
        ("Stem", [design[0] for design in designs]),
        *((f"Stage {number}", list(row)) for number, row in enumerate(stages, 1)),
        ("Head", [outline(model.candidate.record.architecture)[-1].design for model in models]),
    ]


def _models_context(request: HttpRequest) -> dict[str, Any]:
    compared = compare_models(request.GET.getlist("model"))
    models = [entry.model for entry in compared]
    names = [f"{letter}: {entry.row.name}" for letter, entry in zip("ABCDEF", compared, strict=False)]
    named = list(zip(names, models, strict=True))
    timed = [(name, m.candidate.record.measured.samples_ms) for name, m in named if m.candidate.record.measured]
    figures = {"losses": losses_figure([(name, trainings.curves_of(model)) for name, model in named])}
    return {
        "compared": compared,
        "metric": " or ".join(sorted({entry.row.metric for entry in compared})),
        "headings": list(zip(names, models, SERIES, strict=False)),
        "designs": _design_rows(models),
        "warnings": differences([model.candidate.search for model in models]),
        "figures": figures | ({"samples": samples_figure(timed)} if timed else {}),
    }


def _searches_context(request: HttpRequest) -> dict[str, Any]:
    searches = [reading.find_search(parts[0]) for parts in _chosen(request.GET.getlist("search"), "search")]
    views, axis = [reading.view_of(search) for search in searches], Lens.of(request.GET).axis or "latency_ms"
    return {
        "entries": list(zip(searches, views, SERIES, strict=False)),
        "axis": axis,
        "warnings": differences(searches),
        "figures": {"pareto": searches_figure([(s.pk, s.name, v) for s, v in zip(searches, views, strict=True)], axis)},
    }


def compare(request: HttpRequest, what: str) -> HttpResponse:
    try:
        context = (_models_context if what == "models" else _searches_context)(request)
    except InputError as error:
        return render(request, "compare/refused.html", {"error": error}, status=400)
    return render(request, f"compare/{what}.html", context)


urlpatterns = [path(f"{what}/", compare, {"what": what}, name=f"compare-{what}") for what in ("models", "searches")]
