"""The list of searches, new ones, and what is done to one."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from search_engine.errors import InputError
from search_engine.reports.figures import reward_figure
from search_engine.reports.view import Row
from search_engine.search.config import SearchConfig
from search_engine.search.extension import Extension
from search_engine.strategies.reward import Reward
from webapp.accounts.access import can_change, user_of
from webapp.datasets.importing import sample
from webapp.hosts.models import Host
from webapp.searches import actions, plans, reading
from webapp.searches.forms import SearchFileForm, SearchForm
from webapp.searches.models import SavedSearch, Search
from webapp.spaces.documents import FileFormat

PAGE_SIZE = 50


def _saved_searches() -> QuerySet[SavedSearch]:
    return SavedSearch.objects.select_related("owner", "dataset", "host")


def _saved(saved_id: int) -> SavedSearch:
    return get_object_or_404(_saved_searches(), pk=saved_id)


def search_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(reading.searches().filter(edit_of=None), PAGE_SIZE).get_page(request.GET.get("page"))
    any_saved = SavedSearch.objects.exists()
    if not (page.paginator.count or any_saved):
        return redirect("new-search")
    entries = [(search, search.best and Row.parse(search.best)) for search in page]
    live = any(search.status == Search.Status.RUNNING for search in page)
    context = {"page": page, "entries": entries, "live": live, "any_saved": any_saved}
    return render(request, "searches/list.html", context)


def saved_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(_saved_searches(), PAGE_SIZE).get_page(request.GET.get("page"))
    entries = [(saved, saved.config, can_change(user_of(request), saved)) for saved in page]
    return render(request, "searches/saved.html", {"page": page, "entries": entries})


def _start_or_save(request: HttpRequest, plan: plans.Plan, over: SavedSearch | None = None) -> HttpResponse:
    if "save" not in request.POST:
        return redirect(plans.start(user_of(request), plan))
    saved = plans.save(user_of(request), plan, over if request.POST["save"] == "over" else None)
    messages.success(request, f"{saved} is saved.")
    return redirect("saved-searches")


def new_search(request: HttpRequest, like_id: int | None = None, saved_id: int | None = None) -> HttpResponse:
    """Empty, or filled in from a search that is copied or a saved one."""
    saved, like = _saved(saved_id) if saved_id else None, None
    initial: dict[str, Any] = {"dataset": sample().pk, "host": Host.local().pk}
    if source := saved or (reading.find_search(like_id) if like_id else None):
        like = SearchConfig.parse(source.asked if isinstance(source, Search) else source.settings)
        initial = {"dataset": source.dataset_id, "host": source.host_id, "name": like.name if saved else ""}
    form = SearchForm(request.POST or None, initial=initial | request.GET.dict(), like=like)
    if form.is_valid():
        given = form.cleaned_data
        try:
            return _start_or_save(request, plans.Plan(given["dataset"], form.spec, given["host"]), saved)
        except InputError as error:
            form.refuse(error)
    context = {"form": form, "first": not Search.objects.exists(), "saved": saved}
    return render(request, "searches/new.html", context | {"own": saved and can_change(user_of(request), saved)})


def import_search(request: HttpRequest) -> HttpResponse:
    form = SearchFileForm(request.POST, request.FILES) if request.method == "POST" else SearchFileForm()
    if form.is_valid():
        try:
            with transaction.atomic():  # a file that is refused adds no dataset
                return _start_or_save(request, plans.from_file(user_of(request), **form.cleaned_data))
        except (InputError, PermissionDenied) as error:
            form.add_error("file", str(error))
    return render(request, "searches/import.html", {"form": form})


@require_POST
def start_saved(request: HttpRequest, saved_id: int) -> HttpResponse:
    try:
        return redirect(plans.start(user_of(request), plans.from_saved(_saved(saved_id))))
    except InputError as error:
        messages.error(request, str(error))
        return redirect("saved-searches")


@require_POST
def delete_saved(request: HttpRequest, saved_id: int) -> HttpResponse:
    plans.delete(user_of(request), _saved(saved_id))
    return redirect("saved-searches")


def reward_curve(request: HttpRequest) -> JsonResponse:
    try:
        return JsonResponse({"reward": reward_figure(Reward.parse(request.GET.dict()))})
    except InputError as error:
        return JsonResponse(error.by_field(), status=400)


@require_POST
def act(request: HttpRequest, search_id: int, verb: str) -> HttpResponse:
    user, search = user_of(request), reading.find_search(search_id)
    try:
        if verb == "extend":
            actions.extend(
                user, search, Extension.parse({request.POST.get("unit", "minutes"): request.POST.get("more")})
            )
        else:
            getattr(actions, verb)(user, search)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("searches") if verb == "delete" else redirect(search)


def search_file(request: HttpRequest, file_format: FileFormat, search_id: int = 0, saved_id: int = 0) -> HttpResponse:
    return plans.search_file(_saved(saved_id) if saved_id else reading.find_search(search_id), file_format)


def trials_csv(request: HttpRequest, search_id: int) -> HttpResponse:
    return reading.trials_csv(reading.find_search(search_id))


def report(request: HttpRequest, search_id: int) -> HttpResponse:
    return reading.report(reading.find_search(search_id))
