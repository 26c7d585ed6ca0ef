"""A model's files. Each is made by a job, which scores and times it in its own runtime before it is offered."""

from collections.abc import Mapping
from typing import Any, get_args

from django.db import transaction
from django.http import Http404, HttpResponse
from safetensors.numpy import load_file

from search_engine.errors import InputError
from search_engine.export.bundle import ARCHITECTURE, Bundle, describe_use
from search_engine.export.files import model_file
from search_engine.export.formats import file_suffix
from search_engine.export.spec import Exported
from search_engine.latency.spec import Precision, Runtime, Target
from search_engine.standalone import Classifier, Detector, load_predictor
from webapp.files import download, get_store
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.searches.models import Candidate
from webapp.searches.trained_models import Model

_BINARY = "application/octet-stream"


def target_of(model: Model, asked: Mapping[str, Any]) -> Target:
    """The search's own target, with the `runtime` and `precision` that were asked for, if any."""
    changes = {name: asked[name] for name in ("runtime", "precision") if name in asked}
    return model.candidate.search.config.measure_on.on_cpu.replace(**changes)


def every_target(model: Model) -> list[Target]:
    own = target_of(model, {})
    return [
        own.replace(runtime=runtime, precision=each) for runtime in get_args(Runtime) for each in get_args(Precision)
    ]


def export_jobs(model: Model) -> dict[Target, Job]:
    """Its latest export for each target."""
    if not (trained := model.trained):
        return {}
    jobs = model.candidate.jobs.filter(kind="export", payload__trained__weights=trained.weights).order_by("id")
    return {Target.parse(job.payload["target"]): job for job in jobs}


def exported(job: Job | None) -> Exported | None:
    return Exported.parse(job.result) if job and job.result and not job.failure else None


@transaction.atomic
def request_export(model: Model, target: Target) -> Job:
    """Anyone who can read a model may ask for its files."""
    candidate = Candidate.objects.select_for_update(no_key=True).get(pk=model.candidate.pk)
    if (job := export_jobs(model).get(target)) and not job.failure:
        return job
    asked = model.setup.export(candidate.record, model.with_weights())
    if target != asked.target:
        asked = asked.replace(target=target, latency_ms=None)
    return queue.enqueue(asked, candidate=candidate)


def download_file(model: Model, target: Target, whole_bundle: bool) -> HttpResponse:
    if not (result := exported(export_jobs(model).get(target))):
        raise Http404(f"This model has not been exported for {target}.")
    path, suffix = get_store().path(result.bundle), file_suffix(target)
    if whole_bundle:
        return download(path.read_bytes(), f"{model} {suffix.replace('.', ' ')}", "zip", "application/zip")
    return download(Bundle(path).model(), str(model), suffix, _BINARY)


def download_weights(model: Model) -> HttpResponse:
    try:
        trained = model.with_weights()
    except InputError as error:
        raise Http404(str(error)) from None
    return download(get_store().path(trained.weights).read_bytes(), str(model), "safetensors", _BINARY)


def download_architecture(model: Model) -> HttpResponse:
    content = model.candidate.record.architecture.model_dump_json(indent=2)
    return download(content, str(model), ARCHITECTURE, "application/json")


def predictor(model: Model) -> Classifier | Detector:
    """Runs the model's fp32 ONNX file, written on the spot."""
    architecture = model.candidate.record.architecture
    content = model_file(architecture, load_file(get_store().path(model.with_weights().weights)))
    return load_predictor(describe_use(architecture, model.setup.data.classes), content)
