"""The downloads on a model's page."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from search_engine.errors import InputError
from webapp.searches import exports
from webapp.searches.trained_models import Model, find_model


def download_context(model: Model) -> dict[str, Any]:
    job = exports.export_job(model)
    return {"model": model, "candidate": model.candidate, "job": job, "exported": exports.exported(job)}


def export(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    """Asks for the file, and is then polled until the download can begin."""
    model = find_model(request, search_id, number)
    if request.method == "POST":
        try:
            exports.request_export(model)
        except InputError as error:
            return HttpResponse(str(error), content_type="text/plain", status=400)
    if not request.headers.get("HX-Request"):
        return redirect(model)
    asked = request.method == "POST" or "asked" in request.GET
    return render(request, "models/_download.html", {**download_context(model), "asked": asked})


def download(request: HttpRequest, search_id: int, number: int, whole_bundle: bool) -> HttpResponse:
    return exports.download_file(find_model(request, search_id, number), whole_bundle)


urlpatterns = [
    path("export/", export, name="model-export"),
    path("model.onnx", download, {"whole_bundle": False}, name="model-file"),
    path("bundle.zip", download, {"whole_bundle": True}, name="model-bundle"),
]
