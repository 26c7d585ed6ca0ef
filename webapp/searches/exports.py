"""A model's files. Each is made by a job, which scores it in its own runtime before it is offered."""

from django.db import transaction
from django.http import Http404, HttpResponse

from search_engine.errors import InputError
from search_engine.export.bundle import Bundle
from search_engine.export.spec import Exported
from search_engine.search.setup import Setup
from webapp.files import download, get_store
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.searches.models import Candidate


def export_job(candidate: Candidate) -> Job | None:
    """The latest export of its latest weights."""
    trained = candidate.record.trained
    if not trained:
        return None
    return candidate.jobs.filter(kind="export", payload__trained__weights=trained.weights).order_by("id").last()


def exported(job: Job | None) -> Exported | None:
    return Exported.parse(job.result) if job and job.result and not job.failure else None


@transaction.atomic
def request_export(candidate: Candidate) -> Job:
    """Anyone who can read a model may ask for its file."""
    candidate = Candidate.objects.select_for_update(no_key=True).get(pk=candidate.pk)
    if (job := export_job(candidate)) and not job.failure:
        return job
    if not (data := candidate.search.dataset.info):
        raise InputError("The dataset has not been read.")
    return queue.enqueue(Setup(candidate.search.config, data).export(candidate.record), candidate=candidate)


def download_file(candidate: Candidate, whole_bundle: bool) -> HttpResponse:
    if not (result := exported(export_job(candidate))):
        raise Http404("This model has not been exported.")
    path = get_store().path(result.bundle)
    if whole_bundle:
        return download(path.read_bytes(), str(candidate), "zip", "application/zip")
    return download(Bundle(path).model(), str(candidate), "onnx", "application/octet-stream")
