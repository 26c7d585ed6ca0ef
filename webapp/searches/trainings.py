"""Final trainings that users start on any network of a search, and what can be asked of a trained model."""

from typing import IO

from django.db import transaction
from django.db.models import QuerySet

from search_engine.datasets.images import open_image
from search_engine.errors import InputError
from search_engine.reports.mistakes import TestResults, results_on_test
from search_engine.training.spec import Curves, FurtherTraining, Teacher
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.files import get_store
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.searches import exports
from webapp.searches.models import Candidate
from webapp.searches.trained_models import Model

ANSWERS_SHOWN = 5


def trainings_of(candidate: Candidate) -> list[Model]:
    return [Model(candidate, job) for job in candidate.jobs.filter(kind="train", search=None).order_by("id")]


def teachers_for(candidate: Candidate) -> QuerySet[Candidate]:
    """Trained networks of every search on the same data."""
    same_data = Candidate.objects.filter(search__dataset=candidate.search.dataset_id, saved__trial__kind="train")
    return same_data.select_related("search").defer("search__strategy_state")


def start_training(user: User, model: Model, asked: FurtherTraining, teacher: Candidate | None) -> Model:
    candidate = model.candidate
    check_can_change(user, candidate.search)
    if not candidate.record.measured:
        raise InputError("This network has not been timed, so it cannot be trained.")
    taught_by = None
    if teacher and (trained := teacher.record.trained):
        taught_by = Teacher(architecture=teacher.record.architecture, weights=trained.weights)
    job = model.setup.further_training(candidate.record, model.trained or candidate.record.trained, asked, taught_by)
    return Model(candidate, queue.enqueue(job, candidate=candidate))


@transaction.atomic
def pause(user: User, model: Model, paused: bool) -> None:
    """A paused training saves a checkpoint, and goes on from there."""
    check_can_change(user, model.candidate.search)
    if not model.training or model.training.result:
        raise InputError("There is no training under way here.", "training")
    Job.objects.filter(pk=model.training.pk).update(paused=paused)
    queue.announce_queued(Job.objects.filter(pk=model.training.pk))
    model.training.paused = paused


def curves_of(model: Model) -> list[Curves]:
    """Of the trainings that made this model, the one under way included."""
    if model.training:
        return [model.trained.curves if model.trained else Curves.parse(model.training.curves)]
    record = model.candidate.record
    under_way = model.candidate.jobs.filter(kind="train", told=False, result=None).exclude(search=None)
    done = [trained.curves for trained in (record.trial, record.final) if trained]
    return done + [Curves.parse(curves) for curves in under_way.values_list("curves", flat=True)]


def results_of(model: Model) -> TestResults:
    if not model.trained:
        raise InputError("This model has not been trained.")
    return results_on_test(model.trained, model.setup.data, get_store())


def classify(model: Model, image: IO[bytes] | None) -> list[tuple[str, float]]:
    if not model.trained:
        raise InputError("This model has not been trained.")
    if image is None:
        raise InputError("Give an image.", "image")
    try:
        opened = open_image(image)
    except InputError as error:
        raise InputError(f"This file cannot be used: {error}.", "image") from None
    return exports.classifier(model)(opened)[:ANSWERS_SHOWN]
