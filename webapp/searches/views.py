"""The pages of searches."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from search_engine.errors import InputError
from search_engine.reports.figures import latency_figure, pareto_figure
from search_engine.reports.view import Row
from search_engine.schema import parse_document
from search_engine.search.config import SearchConfig
from webapp.accounts.access import can_change, user_of
from webapp.datasets.importing import sample
from webapp.searches import actions, reading
from webapp.searches.forms import SearchFileForm, SearchForm
from webapp.searches.models import Search

PAGE_SIZE = 50
MAX_SEARCH_FILE_BYTES = 1_000_000


def _search(search_id: int) -> Search:
    return get_object_or_404(reading.searches(), pk=search_id)


def search_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(reading.searches(), PAGE_SIZE).get_page(request.GET.get("page"))
    if not page.paginator.count:
        return redirect("new-search")
    entries = [(search, search.best and Row.parse(search.best)) for search in page]
    live = any(search.status == Search.Status.RUNNING for search in page)
    return render(request, "searches/list.html", {"page": page, "entries": entries, "live": live})


def new_search(request: HttpRequest, like_id: int | None = None) -> HttpResponse:
    like = _search(like_id) if like_id else None
    initial = {"dataset": like.dataset_id if like else sample().pk, **request.GET.dict()}
    form = SearchForm(request.POST or None, initial=initial, like=SearchConfig.parse(like.asked) if like else None)
    if form.is_valid():
        try:
            return redirect(actions.start(user_of(request), form.cleaned_data["dataset"], form.spec))
        except InputError as error:
            form.refuse(error)
    return render(request, "searches/new.html", {"form": form, "first": not Search.objects.exists()})


def import_search(request: HttpRequest) -> HttpResponse:
    form = SearchFileForm(request.POST, request.FILES) if request.method == "POST" else SearchFileForm()
    if form.is_valid():
        file = form.cleaned_data["file"]
        try:
            if file.size > MAX_SEARCH_FILE_BYTES:
                raise InputError(f"A search file has at most {MAX_SEARCH_FILE_BYTES:,} bytes.")
            settings = parse_document(file.read(), file.name)
            return redirect(actions.start_from_file(user_of(request), settings, form.cleaned_data["dataset"]))
        except (InputError, PermissionDenied) as error:
            form.add_error("file", str(error))
    return render(request, "searches/import.html", {"form": form})


def _trials_context(request: HttpRequest, search: Search) -> dict[str, Any]:
    view = reading.view_of(search)
    finalists = set(search.state.finalists)

    def rank(row: Row) -> tuple[bool, bool, bool, float]:
        score = row.final.val_accuracy if row.final else view.reward_of(row) or 0
        return row.number != search.state.recommended, row.number not in finalists, row.status != "training", -score

    page = Paginator(sorted(view.trials, key=rank), PAGE_SIZE).get_page(request.GET.get("page"))
    return {"search": search, "view": view, "page": page, "entries": [(row, view.reward_of(row)) for row in page]}


def search_page(request: HttpRequest, search_id: int) -> HttpResponse:
    search = _search(search_id)
    context = {"progress": reading.progress_of(search), "can_change": can_change(user_of(request), search)}
    return render(request, "searches/detail.html", _trials_context(request, search) | context)


def progress(request: HttpRequest, search_id: int) -> HttpResponse:
    """Polled. Tells the page's other parts when to fetch themselves again."""
    search = _search(search_id)
    response = render(request, "searches/_progress.html", {"search": search, "progress": reading.progress_of(search)})
    for name, value in (("revision", search.revision), ("status", search.status), ("phase", search.state.phase)):
        if request.GET.get(name) != str(value):
            trigger_client_event(response, f"{name}-changed")
    return response


def trials(request: HttpRequest, search_id: int) -> HttpResponse:
    return render(request, "searches/_trials.html", _trials_context(request, _search(search_id)))


def figures(request: HttpRequest, search_id: int) -> JsonResponse:
    view = reading.view_of(_search(search_id))
    return JsonResponse({"pareto": pareto_figure(view), "latency": latency_figure(view)})


@require_POST
def switch(request: HttpRequest, search_id: int, running: bool) -> HttpResponse:
    search = _search(search_id)
    try:
        (actions.resume if running else actions.stop)(user_of(request), search)
    except InputError as error:
        messages.error(request, str(error))
    return redirect(search)


def trials_csv(request: HttpRequest, search_id: int) -> HttpResponse:
    return reading.trials_csv(_search(search_id))


def report(request: HttpRequest, search_id: int) -> HttpResponse:
    return reading.report(_search(search_id))
