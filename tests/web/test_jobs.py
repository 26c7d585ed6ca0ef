from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from search_engine.jobs import MAX_ATTEMPTS, Failed
from tests.support.simulation import simulate
from webapp.accounts.models import fingerprint
from webapp.hosts.models import Host
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.networks.models import Measurement
from webapp.searches import actions, executor
from webapp.searches.models import Search


@pytest.fixture
def search(start):
    executor.advance((search := start()).pk)
    return search


def fall_silent(job):
    Job.objects.filter(pk=job.pk).update(touched_at=timezone.now() - timedelta(hours=1))
    queue.sweep()


def test_a_job_is_claimed_once(search):
    one = Job.objects.filter(pk=search.jobs.first().pk)
    assert queue.claim(one, "a") and not queue.claim(one, "b")


def test_a_late_result_from_a_worker_given_up_for_dead_is_dropped(search):
    first = queue.claim(search.jobs.all(), "a")
    fall_silent(first)
    second = queue.claim(search.jobs.all(), "b")
    assert second.pk == first.pk and not queue.heartbeat(first)
    assert not queue.finish(first, Failed(reason="late")) and queue.finish(second, Failed(reason="counted"))
    assert Job.objects.get(pk=first.pk).failure == "counted"


def test_a_job_that_keeps_killing_its_worker_fails(search):
    for _ in range(MAX_ATTEMPTS):
        fall_silent(job := queue.claim(search.jobs.all(), "a"))
    assert "died" in Job.objects.get(pk=job.pk).failure


def test_a_stopped_search_gives_up_its_jobs_and_resumes_them(search, people):
    job = queue.claim(search.jobs.all(), "a")
    actions.stop(people["owner"], search)
    assert not queue.heartbeat(job)
    queue.hand_back(job)
    assert not queue.claim(search.jobs.all(), "a")
    actions.resume(people["owner"], search)
    assert queue.claim(search.jobs.all(), "a").pk == job.pk


def test_downtime_is_not_charged_to_a_search(search):
    Search.objects.update(ticked_at=timezone.now() - timedelta(hours=3))
    executor.advance(search.pk)
    assert Search.objects.get().elapsed_s < 10


def test_a_search_restored_from_its_rows_at_every_step_ends_the_same(start, finish):
    def forgetful(job):
        executor._warm.clear()
        return simulate(job)

    warm, cold = finish(start(trials=8))[0], finish(start(trials=8, recipe={"warmup": 0.2}), forgetful)[0]
    assert (warm.status, warm.trials_done, cold.status, cold.trials_done) == ("done", 8, "done", 8)
    assert cold.best["latency_ms"] <= cold.state.target


def test_a_second_search_reuses_measurements_and_trainings(start, finish):
    (_, first), (search, second) = finish(start(trials=1)), finish(start(trials=1))
    assert [job.kind for job in first].count("train") == 2
    assert search.status == "done" and "train" not in [job.kind for job in second]
    assert all(job.payload["thorough"] for job in second if job.kind == "measure")


def test_a_search_on_data_that_cannot_be_read_fails_with_the_cause(start, dataset):
    search = start()
    type(dataset).objects.update(imported=None)
    Job.objects.create(
        kind="import", payload={}, dataset=dataset, status="done", result=Failed(reason="Empty.").plain()
    )
    executor.advance(search.pk)
    assert Search.objects.get().state.message == "The dataset cannot be used. Empty."


class TestAgentProtocol:
    MACHINE = {"processor": "test", "cores": 1, "runtimes": {"onnxruntime": "1"}}

    @pytest.fixture
    def agent(self, search):
        Host.objects.update(fingerprint=fingerprint("secret"))
        return Client(headers={"Authorization": "Bearer secret"})

    def claim(self, agent):
        job = agent.post("/agent/claim/", self.MACHINE, "application/json").json()
        return f"/agent/jobs/{job['id']}/{job['attempt']}/"

    def test_samples_are_checked_and_stored(self, agent):
        url = self.claim(agent)
        assert b"archscout" in agent.get(url + "model/").content
        for samples, status in (([], 400), ([-1], 400), ([1, 2, 9], 204), ([5], 404)):
            body = {"samples_ms": samples, "runtime_version": "1"}
            assert agent.post(url + "result/", body, "application/json").status_code == status
        assert Measurement.objects.get().result["samples_ms"] == [1, 2, 9]

    def test_a_host_sees_only_its_own_jobs_and_none_of_the_api(self, agent):
        Host.objects.create(name="other", fingerprint=fingerprint("other"))
        assert Client().get(self.claim(agent) + "model/", headers={"Authorization": "Bearer other"}).status_code == 404
        assert agent.get("/api/searches/").status_code == 401

    def test_an_agent_that_restarts_gets_its_job_again(self, agent):
        first, second = self.claim(agent), self.claim(agent)
        assert second == first.removesuffix("1/") + "2/"
        assert Job.objects.filter(status="running").get().attempt == 2


def test_time_in_a_queue_is_not_charged_to_a_search(search):
    earlier = timezone.now() - timedelta(seconds=5)
    Job.objects.update(created_at=earlier)
    Search.objects.update(ticked_at=earlier, elapsed_s=1)
    executor.advance(search.pk)
    assert Search.objects.get().elapsed_s == 1
