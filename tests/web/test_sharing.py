"""How trainers are shared, and what the sweeper and a worker do by themselves."""

import signal
import time
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from search_engine.errors import Stopped
from webapp.jobs import queue, sharing, upkeep, worker
from webapp.jobs.models import Job, Worker
from webapp.searches.reading import progress_of

LONG_AGO = timezone.now() - timedelta(hours=1)


def trainers(count):
    Worker.objects.bulk_create(
        Worker(name=f"t{number}", queue="train", seen_at=timezone.now() + timedelta(hours=1)) for number in range(count)
    )
    return [f"t{number}" for number in range(count)]


def trainings(search, count, **fields):
    return [Job.objects.create(kind="train", payload={}, search=search, **fields) for _ in range(count)]


def holders():
    return Counter(Job.objects.filter(status="running").values_list("search", flat=True))


@pytest.fixture
def sent(monkeypatch):
    monkeypatch.setattr(queue, "send", lambda task, row_id, to: messages.append((task, to)))
    return (messages := [])


def test_those_who_asked_later_get_as_many_trainers(start):
    first, second = start(), start()
    trainings(first, 6), trainings(second, 6), trainings(None, 6)
    for name in trainers(6):
        sharing.claim_training(name)
    assert holders() == {first.pk: 2, second.pk: 2, None: 2}


def test_a_search_borrows_idle_trainers_only_while_it_explores(start):
    first, second = start(), start()
    trainers(6), trainings(second, 1)
    assert [sharing.trainers_for(first, exploring) for exploring in (True, False)] == [5, 3]
    trainings(second, 5)
    assert sharing.trainers_for(first, True) == 3


@pytest.mark.parametrize(("count", "deadline_s", "left"), [(4, None, 2), (1, None, 1), (4, 100, 4)])
def test_long_trainings_make_way_down_to_an_equal_share(start, count, deadline_s, left):
    first, second, names = start(), start(), trainers(count)
    trainings(first, count, deadline_s=deadline_s)
    for name in names:
        sharing.claim_training(name)
    trainings(second, count, touched_at=LONG_AGO)
    for _ in range(8):
        sharing.make_way()
        if holders().total() < count:
            sharing.claim_training("freed")
    assert (holders()[first.pk], holders()[second.pk]) == (left, count - left)
    assert not Job.objects.filter(deaths__gt=0)


def test_an_export_does_not_wait_behind_trainings_and_messages_do_not_pile_up(start, sent):
    trainings(start(), 5, touched_at=LONG_AGO)
    sharing.claim_training(trainers(1)[0])
    Worker.objects.create(name="short", queue="short", seen_at=timezone.now())
    Job.objects.create(kind="export", payload={}, touched_at=LONG_AGO)
    sent.clear()
    queue.wake_idle_workers()
    assert sent == [("run_job", "short")]


def test_workers_get_time_to_return_after_the_database_was_down(start, monkeypatch):
    (job,) = trainings(start(), 1, status="running", touched_at=LONG_AGO)
    sweep, statuses = upkeep.Sweeper(), []
    for now in (0, 4, 100, 104, 108, 112):
        monkeypatch.setattr(time, "time", lambda now=now: 1e9 + now)
        sweep()
        statuses.append(Job.objects.get(pk=job.pk).status)
    assert statuses == ["running"] * 5 + ["queued"]


@pytest.mark.parametrize("cancelled", [True, False])
def test_a_cancelled_job_that_never_asks_is_interrupted_and_a_paused_one_is_not(start, monkeypatch, cancelled):
    def deaf_training(spec, place):
        Job.objects.all().delete() if cancelled else Job.objects.update(paused=True)
        worker._beat(), worker._beat()
        reached.append(True)
        raise Stopped

    reached, _ = [], trainings(start(), 1)
    monkeypatch.setattr(worker, "this", worker._ThisProcess())
    monkeypatch.setattr(worker, "close_old_connections", lambda: None)
    monkeypatch.setattr(worker, "run_job", deaf_training)
    monkeypatch.setattr(worker.JOB, "validate_python", dict)
    before = signal.signal(worker._INTERRUPT, worker._interrupt)
    try:
        worker.run(Job.objects.get().pk)
    finally:
        signal.signal(worker._INTERRUPT, before)
    assert reached == ([] if cancelled else [True])


def test_a_workers_trouble_is_shown_on_the_search_whose_job_it_holds_up(start):
    held_up, other = start(), start()
    trainings(held_up, 1, worker=trainers(1)[0])
    Worker.objects.update(trouble="The disk is full.")
    assert progress_of(held_up).activity == "The disk is full." != progress_of(other).activity
