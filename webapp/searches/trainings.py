"""Final trainings that users start on any network of a search, and what can be asked of a trained model."""

from django.db import transaction
from django.db.models import QuerySet

from search_engine.datasets.dataset import TaskName
from search_engine.errors import InputError
from search_engine.reports.detections import Detections
from search_engine.reports.mistakes import TestResults, results_on_test
from search_engine.training.spec import Curves, FurtherTraining, Teacher, Trained
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.files import get_store
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.searches.models import Candidate
from webapp.searches.trained_models import Model


def trainings_of(candidate: Candidate) -> list[Model]:
    return [Model(candidate, job) for job in candidate.jobs.filter(kind="train", search=None).order_by("id")]


def teachers_for(candidate: Candidate) -> QuerySet[Candidate]:
    """Trained classifiers of every search on the same data."""
    same_data = Candidate.objects.filter(search__dataset=candidate.search.dataset_id, saved__trial__kind="train")
    able = same_data.exclude(saved__trial__weights="").exclude(saved__architecture__has_key="detector")
    return able.select_related("search").defer("search__strategy_state")


def start_training(user: User, model: Model, asked: FurtherTraining, teacher: Candidate | None) -> Model:
    candidate = model.candidate
    check_can_change(user, candidate.search)
    if not candidate.record.measured:
        raise InputError("This network has not been timed, so it cannot be trained.")
    taught_by = None
    if teacher and (trained := teacher.record.trained) and trained.weights:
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


def _trained_for(model: Model, task: TaskName) -> Trained:
    if not model.trained:
        raise InputError("This model has not been trained.")
    if model.setup.data.task != task:
        raise InputError(f"Only a model for {task} has these results.")
    return model.trained


def results_of(model: Model) -> TestResults:
    return results_on_test(_trained_for(model, "classification"), model.setup.data, get_store())


def detections_of(model: Model) -> Detections:
    return Detections(_trained_for(model, "detection"), model.setup.data, get_store())
