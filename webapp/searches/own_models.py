"""A user's own model file, timed as a search's networks are and shown on their plot."""

import uuid

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import QuerySet

from search_engine.errors import InputError
from search_engine.latency.own_files import runtime_for
from search_engine.latency.spec import MeasureFileJob, Target
from search_engine.reports.pareto_figure import Outsider
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.files import get_store
from webapp.jobs import queue
from webapp.searches.models import OwnModel, Search, Timing
from webapp.searches.timings import lock_to_change

MAX_MODEL_MB = 500


def own_models_of(search: Search) -> QuerySet[OwnModel]:
    return search.own_models.select_related("job__host")


def _checked(file: UploadedFile, like: Target) -> tuple[bytes, Target]:
    if (file.size or 0) > MAX_MODEL_MB * 1e6:
        raise InputError(f"A model file has at most {MAX_MODEL_MB} MB.", "file")
    try:
        content = file.read()
        return content, like.replace(runtime=runtime_for(content))
    except InputError as error:
        raise InputError(f"{file.name}: {error}", "file") from None


def add(
    user: User, search: Search, file: UploadedFile, val_accuracy: float | None = None, timing: Timing | None = None
) -> OwnModel:
    """It is timed where the search was, or where `timing` measured it again."""
    check_can_change(user, search)
    host, like = (timing.host, timing.measure_on) if timing else (search.host, search.config.measure_on)
    content, target = _checked(file, like)
    host.check_can_time(target)
    spec = MeasureFileJob(file=f"own-models/{uuid.uuid4().hex}", target=target, memory=True)
    with transaction.atomic():
        lock_to_change(user, search)
        job = queue.enqueue(spec, host=host)
        model = search.own_models.create(name=str(file.name)[:200], timing=timing, val_accuracy=val_accuracy, job=job)
        with get_store().writing(spec.file) as path:
            path.write_bytes(content)
    return model


def remove(user: User, model: OwnModel) -> None:
    check_can_change(user, model.search)
    model.delete()


def outsiders(search: Search, timing: Timing | None) -> list[Outsider]:
    models = own_models_of(search).filter(timing=timing)
    return [Outsider(m.name, m.measured.latency_ms, m.val_accuracy) for m in models if m.measured]
