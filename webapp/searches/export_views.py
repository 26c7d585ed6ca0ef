"""The downloads on a model's page."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from search_engine.architecture.network import latency_covers
from search_engine.errors import InputError
from search_engine.export.formats import file_suffix
from search_engine.export.spec import MOST_LOSS, Exported, loss_between
from search_engine.latency.spec import Target
from search_engine.training.spec import Trained
from webapp.jobs.models import Job
from webapp.searches import exports
from webapp.searches.trained_models import Model, find_model

_FORMAT_TITLES = {"onnx": "ONNX", "tflite": "TFLite"}


class Variant(NamedTuple):
    """One of a model's files, made or not."""

    target: Target
    job: Job | None

    @property
    def title(self) -> str:
        return f"{_FORMAT_TITLES[self.target.format]} {self.target.precision}"

    @property
    def key(self) -> str:
        return file_suffix(self.target)

    @property
    def query(self) -> str:
        return f"runtime={self.target.runtime}&precision={self.target.precision}"

    @property
    def waiting(self) -> bool:
        return bool(self.job and not self.job.result)

    @property
    def exported(self) -> Exported | None:
        return exports.exported(self.job)

    @property
    def loses_on_test(self) -> bool:
        """The test split decides nothing, but what it shows is said."""
        if not (self.job and (file := self.exported)):
            return False
        return loss_between(Trained.parse(self.job.payload["trained"]).test.value, file.test.value) > MOST_LOSS


def download_context(model: Model) -> dict[str, Any]:
    jobs = exports.export_jobs(model)
    variants = [Variant(target, jobs.get(target)) for target in exports.every_target(model)]
    waiting = any(variant.waiting for variant in variants)
    network = model.candidate.record.architecture
    return {
        **{"model": model, "candidate": model.candidate, "variants": variants, "exporting": waiting},
        **{"architecture": network, "latency_covers": latency_covers(network)},
    }


def _view(answer: Callable[[HttpRequest, Model], HttpResponse]) -> Callable[..., HttpResponse]:
    def view(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
        try:
            return answer(request, find_model(request, search_id, number))
        except InputError as error:
            return HttpResponse(str(error), content_type="text/plain", status=400)

    return view


def _export(request: HttpRequest, model: Model) -> HttpResponse:
    """Asks for a file, and is then polled. With `begin`, the fp32 ONNX file is downloaded as soon as it is ready."""
    if request.method == "POST":
        exports.request_export(model, exports.target_of(model, request.GET))
    if not request.headers.get("HX-Request"):
        return redirect(model)
    return render(request, "models/_download.html", {**download_context(model), "begin": "begin" in request.GET})


def _download(whole_bundle: bool) -> Callable[..., HttpResponse]:
    return _view(
        lambda request, model: exports.download_file(model, exports.target_of(model, request.GET), whole_bundle)
    )


urlpatterns = [
    path("export/", _view(_export), name="model-export"),
    path("file/", _download(whole_bundle=False), name="model-file"),
    path("bundle.zip", _download(whole_bundle=True), name="model-bundle"),
    path("weights.safetensors", _view(lambda _, model: exports.download_weights(model)), name="model-weights"),
    path("architecture.json", _view(lambda _, model: exports.download_architecture(model)), name="model-architecture"),
]
