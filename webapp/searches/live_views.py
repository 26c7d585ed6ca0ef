"""A search's page, and the parts that it fetches again as the search goes on."""

from collections.abc import Callable
from functools import wraps
from itertools import groupby
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django_htmx.http import trigger_client_event

from search_engine.errors import InputError
from search_engine.reports import insights
from search_engine.reports.figures import latency_figure, reward_figure
from search_engine.reports.pareto_figure import pareto_figure
from webapp.accounts.access import can_change, user_of
from webapp.searches import own_models, reading, timings
from webapp.searches.forms import SearchForm
from webapp.searches.lens import Lens, notes_of
from webapp.searches.models import Search

PAGE_SIZE = 50
SHOWS = {
    "all": "All",
    "fitting": "Within the target",
    "finalists": "Finalists",
    "starred": "Starred",
    "failed": "Failed",
}
COLUMNS = {
    **{"latency_ms": "Latency", "val": "Validation", "reward": "Reward", "final_val": "Final validation"},
    **{"final_test": "Final test", "macs": "MACs", "params": "Parameters"},
}


def _through_lens(view: Callable[[HttpRequest, Search, Lens], HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def looked_at(request: HttpRequest, search_id: int) -> HttpResponse:
        try:
            return view(request, reading.find_search(search_id), Lens.of(request.GET))
        except InputError as error:
            return JsonResponse(error.by_field(), status=400)

    return looked_at


def _trials_context(request: HttpRequest, search: Search, lens: Lens) -> dict[str, Any]:
    view, notes = lens.view(search), notes_of(search)
    page = Paginator(lens.trials(view, notes), PAGE_SIZE).get_page(request.GET.get("page"))
    return {
        **{"search": search, "view": view, "lens": lens, "page": page, "columns": COLUMNS},
        "entries": [(row, view.reward_of(row), *notes.get(row.number, (False, ""))) for row in page],
        "can_change": can_change(user_of(request), search),
    }


@_through_lens
def search_page(request: HttpRequest, search: Search, lens: Lens) -> HttpResponse:
    context = {"progress": reading.progress_of(search), "presets": SearchForm.presets, "shows": SHOWS}
    context |= {"own_view": reading.view_of(search), "timings": timings.timings_of(search)}
    return render(request, "searches/detail.html", _trials_context(request, search, lens) | context)


@_through_lens
def trials(request: HttpRequest, search: Search, lens: Lens) -> HttpResponse:
    return render(request, "searches/_trials.html", _trials_context(request, search, lens))


def progress(request: HttpRequest, search_id: int) -> HttpResponse:
    """Polled. Tells the page's other parts when to fetch themselves again."""
    search = reading.find_search(search_id)
    response = render(request, "searches/_progress.html", {"search": search, "progress": reading.progress_of(search)})
    for name, value in (("revision", search.revision), ("status", search.status), ("phase", search.state.phase)):
        if request.GET.get(name) != str(value):
            trigger_client_event(response, f"{name}-changed")
    return response


@_through_lens
def figures(request: HttpRequest, search: Search, lens: Lens) -> HttpResponse:
    """With `since`, a revision that the reader has, only the trials that changed after it are sent."""
    view, since, changed = lens.view(search), request.GET.get("since", ""), None
    if since.isdecimal() and len(since) < 10 and not lens.timing:
        changed = set(search.candidates.filter(revision__gt=int(since)).values_list("number", flat=True))
    edits = [] if lens.timing else [(e.pk, reading.view_of(e)) for e in reading.searches().filter(edit_of=search)]
    outsiders = own_models.outsiders(search, search.timing(lens.timing))
    drawn = {
        "pareto": pareto_figure(view, lens.axis, edits, changed, outsiders),
        "latency": latency_figure(view),
        "reward": reward_figure(view.reward),
    }
    return JsonResponse({"revision": search.revision, "partial": changed is not None, "figures": drawn})


@_through_lens
def insight(request: HttpRequest, search: Search, lens: Lens) -> HttpResponse:
    view = lens.view(search)
    drawn = {
        "drift": insights.drift_figure(view),
        "history": insights.history_figure(view),
        "importance": insights.importance_figure(view),
    }
    groups = [(group, list(rows)) for group, rows in groupby(insights.leanings(view), lambda row: row[0].group)]
    table = render(request, "searches/_leanings.html", {"groups": groups, "own": bool(view.state.probabilities)})
    return JsonResponse({"figures": drawn, "leanings": table.content.decode()})


urlpatterns = [
    path("", search_page, name="search"),
    path("progress/", progress, name="search-progress"),
    path("trials/", trials, name="search-trials"),
    path("figures/", figures, name="search-figures"),
    path("insights/", insight, name="search-insights"),
]
