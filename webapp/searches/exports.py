"""A model's files. Each is made by a job, which scores it in its own runtime before it is offered."""

from django.db import transaction
from django.http import Http404, HttpResponse

from search_engine.errors import InputError
from search_engine.export.bundle import Bundle
from search_engine.export.spec import Exported
from webapp.files import download, get_store
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.searches.models import Candidate
from webapp.searches.trained_models import Model


def export_job(model: Model) -> Job | None:
    """Its latest export."""
    if not (trained := model.trained):
        return None
    return model.candidate.jobs.filter(kind="export", payload__trained__weights=trained.weights).order_by("id").last()


def exported(job: Job | None) -> Exported | None:
    return Exported.parse(job.result) if job and job.result and not job.failure else None


@transaction.atomic
def request_export(model: Model) -> Job:
    """Anyone who can read a model may ask for its file."""
    candidate = Candidate.objects.select_for_update(no_key=True).get(pk=model.candidate.pk)
    if (job := export_job(model)) and not job.failure:
        return job
    if not model.trained:
        raise InputError("This network has not been trained, so there is nothing to export.")
    return queue.enqueue(model.setup.export(candidate.record, model.trained), candidate=candidate)


def download_file(model: Model, whole_bundle: bool) -> HttpResponse:
    if not (result := exported(export_job(model))):
        raise Http404("This model has not been exported.")
    path = get_store().path(result.bundle)
    if whole_bundle:
        return download(path.read_bytes(), str(model), "zip", "application/zip")
    return download(Bundle(path).model(), str(model), "onnx", "application/octet-stream")
