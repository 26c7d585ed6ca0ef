"""The page of one model in a search."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from search_engine.architecture.network import outline
from search_engine.reports.figures import loss_figure, samples_figure
from search_engine.reports.view import Row
from webapp.searches.export_views import download_context
from webapp.searches.trained_models import find_model


def model_page(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    model = find_model(request, search_id, number)
    candidate = model.candidate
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
    return render(request, "models/detail.html", context | download_context(model))
