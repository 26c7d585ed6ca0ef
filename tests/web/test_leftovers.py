"""Files go when nothing refers to them, and not before."""

from contextlib import closing

import pytest
from django.db import connection, connections

from search_engine.jobs import Failed
from tests.support.simulation import simulate
from webapp import locks
from webapp.files import get_store
from webapp.jobs import queue
from webapp.jobs.leftovers import tidy
from webapp.jobs.models import Job
from webapp.networks.models import Training
from webapp.searches import actions, discards, executor


@pytest.fixture(autouse=True)
def empty_store():
    get_store().delete("jobs")


def put(name):
    with get_store().writing(name) as path:
        path.touch()
    return name


def with_files(job):
    if (result := simulate(job)).kind != "train":
        return result
    folder = f"jobs/{Job.objects.get(status='running').pk}"
    put(f"{folder}/left.checkpoint"), put(f"{folder}/1/weights")
    return result.replace(weights=put(f"{folder}/2/weights"), predictions=put(f"{folder}/2/predictions"))


def stored():
    tidy()
    return set(get_store().names("jobs"))


def referred_to(search):
    records = [candidate.record for candidate in search.candidates.all()]
    trainings = [trained for record in records for trained in (*record.rungs, record.final) if trained]
    return {name for trained in trainings for name in (trained.weights, trained.predictions) if name}


def test_checkpoints_and_lost_attempts_go(start, finish):
    search, _ = finish(start(trials=3), with_files)
    assert stored() == referred_to(search) and len(stored()) >= 8


def test_an_open_job_keeps_its_checkpoint_and_its_parent_until_it_fails(start):
    job = Job.objects.create(kind="train", payload={"parent": put("jobs/0/1/weights")}, paused=True)
    checkpoint = put(f"jobs/{job.pk}/a.checkpoint")
    assert stored() == {checkpoint, "jobs/0/1/weights"}
    Job.objects.update(paused=False)
    queue.finish(queue.claim(Job.objects.all(), "a"), Failed(reason="It diverged."))
    assert stored() == set() and not get_store().exists(f"jobs/{job.pk}")


def test_a_result_that_its_search_has_not_been_told_keeps_its_files(start):
    Job.objects.create(kind="train", payload={}, search=start(), status="done", result={"weights": put("jobs/0/1/w")})
    assert stored() == {"jobs/0/1/w"}


def test_hopeless_trials_give_up_their_weights_and_can_be_trained_again(start, finish, api, monkeypatch):
    monkeypatch.setattr(discards, "BEATEN_BY", 1)
    monkeypatch.setattr(executor, "discard_weights", lambda search: None)
    search, _ = finish(start(trials=16, strategy="random", finalists=2), with_files)
    search.candidates.update(starred=True)
    discards.discard_weights(search)
    whole = stored()
    assert whole == referred_to(search) and Training.objects.count() == 18
    search.candidates.update(starred=False)
    discards.discard_weights(search)
    hopeless = search.candidates.filter(saved__trial__weights="")
    assert len(whole - stored()) == 18 - Training.objects.count() == hopeless.count() > 0
    assert not hopeless.filter(number__in=search.state.finalists)

    model = f"/api/searches/{search.pk}/models/{hopeless[0].number}/"
    assert "discarded" in api().post(f"{model}export/", {}, "application/json").text
    assert api().get(f"{model}weights/").status_code in (400, 404)
    assert api().post(f"{model}train/", {}, "application/json").status_code < 300
    assert Job.objects.get(search=None).payload["parent"] is None


def test_a_finalist_that_is_cancelled_keeps_its_weights(start, finish, monkeypatch):
    search, _ = finish(start(trials=4), with_files)
    monkeypatch.setattr(discards, "BEATEN_BY", 0)
    for candidate in search.candidates.all():
        search.candidates.filter(pk=candidate.pk).update(saved=candidate.saved | {"final": None, "exported": None})
    discards.discard_weights(search)
    assert not search.candidates.filter(number__in=search.state.finalists, saved__trial__weights="")


def test_a_training_is_not_reused_once_only_its_weights_are_kept(start, finish, people):
    first, _ = finish(start(trials=2), with_files)
    weights = first.candidates.get(number=first.state.recommended).record.trial.weights
    Job.objects.create(kind="train", payload={"teacher": {"weights": weights}}, paused=True)
    actions.delete(people["owner"], first)
    assert stored() == {weights}
    again, _ = finish(start(trials=2), with_files)
    assert referred_to(again) <= stored()


def test_nothing_goes_and_nobody_waits_while_a_backup_is_written():
    name = put("jobs/0/1/weights")
    with closing(connections.create_connection("default")) as backup:
        backup.cursor().execute("SELECT pg_advisory_lock(hashtext(%s))", [locks.FILES])
        connection.cursor().execute("SET LOCAL lock_timeout = 200")
        assert stored() == {name}
        backup.cursor().execute("SELECT pg_advisory_unlock_all()")
    assert stored() == set()


def test_deleting_the_last_search_leaves_nothing(start, finish, people, django_capture_on_commit_callbacks):
    search, _ = finish(start(trials=2), with_files)
    with django_capture_on_commit_callbacks(execute=True):
        actions.delete(people["owner"], search)
    assert not list(get_store().path("jobs").iterdir()) and not Training.objects.exists()
