"""The list of searches, new ones, and what is done to one."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from search_engine.errors import InputError
from search_engine.reports.figures import reward_figure
from search_engine.reports.view import Row
from search_engine.schema import parse_document
from search_engine.search.config import SearchConfig
from search_engine.search.extension import Extension
from search_engine.strategies.reward import Reward
from webapp.accounts.access import user_of
from webapp.datasets.importing import sample
from webapp.searches import actions, reading
from webapp.searches.forms import SearchFileForm, SearchForm
from webapp.searches.models import Search

PAGE_SIZE = 50
MAX_SEARCH_FILE_BYTES = 1_000_000


def search_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(reading.searches().filter(edit_of=None), PAGE_SIZE).get_page(request.GET.get("page"))
    if not page.paginator.count:
        return redirect("new-search")
    entries = [(search, search.best and Row.parse(search.best)) for search in page]
    live = any(search.status == Search.Status.RUNNING for search in page)
    return render(request, "searches/list.html", {"page": page, "entries": entries, "live": live})


def new_search(request: HttpRequest, like_id: int | None = None) -> HttpResponse:
    like = reading.find_search(like_id) if like_id else None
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


def search_file(request: HttpRequest, search_id: int, as_json: bool) -> HttpResponse:
    return reading.search_file(reading.find_search(search_id), as_json)


def trials_csv(request: HttpRequest, search_id: int) -> HttpResponse:
    return reading.trials_csv(reading.find_search(search_id))


def report(request: HttpRequest, search_id: int) -> HttpResponse:
    return reading.report(reading.find_search(search_id))
