"""The page of one model in a search."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from search_engine.architecture.network import outline
from search_engine.errors import InputError
from search_engine.reports.figures import curves_figure, samples_figure
from search_engine.reports.view import Row
from webapp.accounts.access import can_change, user_of
from webapp.searches import actions, layer_times, photos, trainings
from webapp.searches.detectors import detector_page
from webapp.searches.editing import edit_network
from webapp.searches.export_views import download_context
from webapp.searches.forms import NoteForm, TrainingForm
from webapp.searches.trained_models import Model, find_model

MISTAKES_A_PAGE, SCENES_A_PAGE = 24, 4


def _figures(model: Model) -> dict[str, Any]:
    measured = model.candidate.record.measured
    samples = {"samples": samples_figure([("Runs", measured.samples_ms)], measured.latency_ms)} if measured else {}
    return {"curves": curves_figure(trainings.curves_of(model), model.candidate.record.architecture.metric), **samples}


def _is_training(model: Model) -> bool:
    if model.training:
        return not (model.training.result or model.training.paused)
    return model.candidate.jobs.filter(kind="train", told=False, search__status="running").exists()


def model_page(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    model = find_model(request, search_id, number)
    candidate, user = model.candidate, user_of(request)
    form = TrainingForm(request.POST or None, teachers=trainings.teachers_for(candidate))
    if form.is_valid():
        try:
            return redirect(trainings.start_training(user, model, form.spec, form.cleaned_data["teacher"]))
        except InputError as error:
            form.refuse(error)
    context = {
        "search": candidate.search,
        "row": Row.of(candidate.record),
        "score": model.score,
        "parts": outline(candidate.record.architecture),
        "figures": _figures(model),
        "live": _is_training(model),
        "versions": [Model(candidate), *trainings.trainings_of(candidate)],
        "form": form,
        "can_change": can_change(user, candidate.search),
    }
    return render(request, "models/detail.html", download_context(model) | context)


def live(request: HttpRequest, search_id: int, number: int) -> JsonResponse:
    model = find_model(request, search_id, number)
    progress = model.training.progress if model.training else None
    return JsonResponse({"training": _is_training(model), "progress": progress, "figures": _figures(model)})


def _detections(request: HttpRequest, model: Model) -> HttpResponse:
    found = trainings.detections_of(model)
    page = Paginator(found.worst_first(), SCENES_A_PAGE).get_page(request.GET.get("page"))
    context = {"model": model, "found": found, "page": page, "scenes": list(map(found.scene, page))}
    return render(request, "models/_detections.html", context)


def results(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    model = find_model(request, search_id, number)
    if not model.trained:
        raise Http404("This model has not been trained.")
    if model.setup.data.boxes:
        return _detections(request, model)
    confusion, mistakes = trainings.results_of(model)
    context = {
        "model": model,
        "confusion": confusion,
        "rows": list(zip(confusion.classes, confusion.counts, confusion.totals, strict=True)),
        "page": Paginator(mistakes, MISTAKES_A_PAGE).get_page(request.GET.get("page")),
    }
    return render(request, "models/_results.html", context)


@require_POST
def try_photo(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    context: dict[str, Any]
    try:
        context = photos.shown_answers(find_model(request, search_id, number), request.FILES.get("image"))
    except InputError as error:
        context = {"error": error}
    return render(request, "models/_answers.html", context)


@require_POST
def pause(request: HttpRequest, search_id: int, number: int, paused: bool) -> HttpResponse:
    model = find_model(request, search_id, number)
    try:
        trainings.pause(user_of(request), model, paused)
    except InputError as error:
        messages.error(request, str(error))
    return redirect(model)


def layers(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    candidate = find_model(request, search_id, number).candidate
    if request.method == "POST" and candidate.record.measured:
        layer_times.request_times(candidate)
    timed, under_way = layer_times.timed_layers(candidate)
    longest_ms = max(entry.time_ms or 0 for entry in timed)
    context = {"candidate": candidate, "layers": timed, "under_way": under_way, "longest_ms": longest_ms}
    return render(request, "models/_layers.html", context)


@require_POST
def annotate(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    form = NoteForm(request.POST)
    if not form.is_valid():
        return JsonResponse(form.errors, status=400)
    changes = {name: value for name, value in form.cleaned_data.items() if name in request.POST}
    actions.annotate(user_of(request), find_model(request, search_id, number).candidate, **changes)
    return trigger_client_event(HttpResponse("Saved."), "annotated")


urlpatterns = [
    path("edit/", edit_network, name="model-edit"),
    path("detector/", detector_page, name="model-detector"),
    path("layers/", layers, name="model-layers"),
    path("annotate/", annotate, name="model-annotate"),
    path("", model_page, name="model"),
    path("live/", live, name="model-live"),
    path("results/", results, name="model-results"),
    path("try/", try_photo, name="model-try"),
    path("pause/", pause, {"paused": True}, name="model-pause"),
    path("resume/", pause, {"paused": False}, name="model-resume"),
]
