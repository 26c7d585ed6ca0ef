"""The page of one model in a search."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from search_engine.architecture.network import outline
from search_engine.errors import InputError
from search_engine.reports.figures import loss_figure, samples_figure
from search_engine.reports.view import Row
from webapp.searches import exports
from webapp.searches.models import Candidate


def find_candidate(search_id: int, number: int) -> Candidate:
    candidates = Candidate.objects.select_related("search__dataset", "search__host").defer("search__strategy_state")
    return get_object_or_404(candidates, search=search_id, number=number)


def _download_context(candidate: Candidate) -> dict[str, Any]:
    job = exports.export_job(candidate)
    return {"candidate": candidate, "job": job, "exported": exports.exported(job)}


def model_page(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    candidate = find_candidate(search_id, number)
    record = candidate.record
    trainings = [(name, trained) for name, trained in (("Trial", record.trial), ("Final", record.final)) if trained]
    figures = {"loss": loss_figure([(name, trained.epochs, trained.losses) for name, trained in trainings])}
    if record.measured:
        figures["samples"] = samples_figure(record.measured.samples_ms)
    context = {
        "search": candidate.search,
        "row": Row.of(record),
        "parts": outline(record.architecture),
        "figures": figures,
    }
    return render(request, "models/detail.html", context | _download_context(candidate))


def export(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    """Asks for the file, and is then polled until the download can begin."""
    candidate = find_candidate(search_id, number)
    if request.method == "POST":
        try:
            exports.request_export(candidate)
        except InputError as error:
            return HttpResponse(str(error), content_type="text/plain", status=400)
    if not request.headers.get("HX-Request"):
        return redirect(candidate)
    asked = request.method == "POST" or "asked" in request.GET
    return render(request, "models/_download.html", {**_download_context(candidate), "asked": asked})


def download(request: HttpRequest, search_id: int, number: int, whole_bundle: bool) -> HttpResponse:
    return exports.download_file(find_candidate(search_id, number), whole_bundle)
