"""How searches share the trainers. The trainings that users start by hand count together as one more search."""

from collections import Counter
from datetime import timedelta

from django.db.models import Min, QuerySet
from django.db.models.functions import Now

from search_engine.jobs import TRAINER_KINDS
from webapp.celery import TRAIN
from webapp.jobs import queue
from webapp.jobs.models import Job, Worker
from webapp.searches.models import Search

# Most trials end sooner by themselves, and then nothing has to be interrupted.
MAKE_WAY_AFTER = timedelta(seconds=30)
# One job waits for every so many trainers, so that none idles while the search chooses its next network.
_TRAINERS_A_SPARE_JOB = 8


def _trainings() -> QuerySet[Job]:
    return Job.objects.filter(queue.WANTED, kind__in=TRAINER_KINDS).exclude(status=Job.Status.DONE)


def _trainers_held() -> Counter[int | None]:
    return Counter(_trainings().filter(status=Job.Status.RUNNING).values_list("search", flat=True))


def _in_turn(waiting: QuerySet[Job], held: Counter[int | None]) -> list[int | None]:
    """The searches of these jobs: first the one that holds the fewest trainers, then the one that asked first."""
    oldest = dict(waiting.filter(status=Job.Status.QUEUED).values_list("search").annotate(Min("id")))
    return sorted(oldest, key=lambda search: (held[search], oldest[search]))


def claim_training(worker: str) -> Job | None:
    claims = (queue.claim(_trainings().filter(search=s), worker) for s in _in_turn(_trainings(), _trainers_held()))
    return next(filter(None, claims), None)


def trainers_for(search: Search, exploring: bool) -> int:
    """An equal share. While it explores it may also borrow what the others leave idle, one short trial at a time."""
    trainers = Worker.alive().filter(queue=TRAIN).count()
    share = -(-trainers // Search.objects.filter(status=Search.Status.RUNNING).count())
    if not exploring:
        return share
    share = max(share, trainers - _trainings().exclude(search=search).count())
    return share + share // _TRAINERS_A_SPARE_JOB


def make_way() -> None:
    """Send a long training back to its checkpoint for a search that is kept well below its share.

    One with a deadline is left alone, since the time that it lost would come out of its length.
    """
    held, trainers = _trainers_held(), Worker.alive().filter(queue=TRAIN).count()
    overdue = _trainings().filter(touched_at__lt=Now() - MAKE_WAY_AFTER)
    if held.total() < trainers or not (waiting := _in_turn(overdue, held)):
        return
    movable = _trainings().filter(status=Job.Status.RUNNING, deadline_s=None).defer("payload", "curves")
    job = max(movable, key=lambda job: (held[job.search_id], job.pk), default=None)
    if job and held[job.search_id] > held[waiting[0]] + 1:
        queue.hand_back(job)
