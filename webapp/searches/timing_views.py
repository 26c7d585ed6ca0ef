"""The page of a search on other hosts, and of the user's own models."""

import json
from string import ascii_uppercase
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from search_engine.errors import InputError
from search_engine.reports.hosts import Agreement, agreements
from search_engine.reports.pareto_figure import searches_figure
from search_engine.reports.plotting import SERIES
from webapp.accounts.access import can_change, user_of
from webapp.hosts.models import Host
from webapp.searches import own_models, reading, timings
from webapp.searches.forms import OwnModelForm, TimingForm
from webapp.searches.models import Search


def _triangle(count: int, pairs: list[Agreement]) -> list[list[Agreement | None]]:
    """A row for each host, with a cell for each later one and then one for MACs."""
    between, with_macs = iter(pairs[:-count]), pairs[-count:]
    return [[*(next(between) if to > at else None for to in range(1, count)), with_macs[at]] for at in range(count)]


def _results(search: Search) -> dict[str, Any]:
    others, views = list(timings.timings_of(search)), timings.views_of(search)
    entries = list(zip(others, map(timings.times_of, others), ascii_uppercase[1:], SERIES[1:], strict=False))
    hosts = [search.host, *(timing.host for timing in others)]
    models = list(own_models.own_models_of(search))
    outsiders = [own_models.outsiders(search, timing) for timing in (None, *others)]
    return {
        "entries": entries,
        "own_view": views[0][1],
        "models": models,
        "matrix": list(zip(ascii_uppercase, hosts, SERIES, _triangle(len(views), agreements(views)), strict=False)),
        "figures": json.dumps(
            {"pareto": searches_figure([(search.pk, *view) for view in views], "latency_ms", outsiders)}
        ),
        "live": any(times.waiting for _, times, *_ in entries) or any(not model.job.result for model in models),
    }


def hosts_page(request: HttpRequest, search_id: int) -> HttpResponse:
    user, search, uploading = user_of(request), reading.find_search(search_id), "upload" in request.POST
    other = Host.objects.exclude(pk=search.host_id).exclude(fingerprint="").first() or search.host
    initial = {**dict(search.config.measure_on), "host": other.pk}
    form = TimingForm(None if uploading else request.POST or None, initial=initial)
    upload = OwnModelForm(*((request.POST, request.FILES) if uploading else ()), search=search)
    if (posted := upload if uploading else form).is_valid():
        try:
            if uploading:
                own_models.add(user, search, **upload.cleaned_data)
            else:
                timings.measure_again(user, search, form.cleaned_data["host"], form.spec)
            return redirect("search-hosts", search.pk)
        except InputError as error:
            posted.refuse(error)
    context = {"search": search, "form": form, "upload": upload, "can_change": can_change(user, search)}
    return render(request, "searches/hosts.html", context | _results(search))


@require_POST
def remove_timing(request: HttpRequest, search_id: int, pk: int) -> HttpResponse:
    timings.remove(user_of(request), get_object_or_404(reading.find_search(search_id).timings, pk=pk))
    return redirect("search-hosts", search_id)


@require_POST
def remove_own_model(request: HttpRequest, search_id: int, pk: int) -> HttpResponse:
    own_models.remove(user_of(request), get_object_or_404(reading.find_search(search_id).own_models, pk=pk))
    return redirect("search-hosts", search_id)


urlpatterns = [
    path("hosts/", hosts_page, name="search-hosts"),
    path("timings/<int:pk>/remove/", remove_timing, name="remove-timing"),
    path("own-models/<int:pk>/remove/", remove_own_model, name="remove-own-model"),
]
