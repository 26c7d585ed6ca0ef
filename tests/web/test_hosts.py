import json
from threading import Semaphore
from unittest.mock import Mock

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from search_engine.architecture.presets import PRESETS
from search_engine.export.files import model_file
from search_engine.jobs import JOB
from search_engine.latency.spec import MeasureFileJob, MeasureJob, Target
from search_engine.store import StoreUnavailable
from tests.support.simulation import simulate
from webapp.files import get_store
from webapp.hosts import actions, agent_views
from webapp.hosts.models import Host
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.searches.executor import advance
from webapp.searches.models import Search

JSON = "application/json"
MACHINE = {"processor": "Cortex", "cores": 4, "runtimes": {"onnxruntime": "1"}, "providers": {"onnxruntime": ["cpu"]}}
NETWORK = PRESETS["mobilenet-v3-small"].replace(resolution=(32, 32), classes=2)


class Agent:
    def __init__(self, host, token):
        self.host, self.client = host, Client(headers={"Authorization": f"Bearer {token}"})

    def claim(self, query="", **machine):
        return self.client.post(f"/agent/claim/?{query}", MACHINE | machine, JSON)

    def work(self, latency_ms):
        """Gives the files that it was sent. `latency_ms` takes a job; a text from it is an error."""
        files = []
        while (response := self.claim()).status_code == 200:
            job = Job.objects.get(pk=response.json()["id"])
            url, answer = f"/agent/jobs/{job.pk}/{job.attempt}/", latency_ms(JOB.validate_python(job.payload))
            files += [self.client.get(url + "model/").content] if job.kind == "measure-file" else []
            body = {"error": answer} if isinstance(answer, str) else {"samples_ms": [answer], "runtime_version": "1"}
            assert self.client.post(url + "result/", body, JSON).status_code == 204
        return files


@pytest.fixture
def pi(people, monkeypatch):
    monkeypatch.setattr(agent_views, "LONG_POLL_S", 0)
    agent = Agent(*actions.add(people["owner"], "Pi <b>"))
    agent.claim()
    return agent


@pytest.fixture
def search(start, finish):
    return finish(start(trials=5))[0]


def measure_again(client, search, **body):
    return client.post(f"/api/searches/{search.pk}/timings/", {"host": "Pi <b>", **body}, JSON)


def test_a_host_is_made_renamed_revoked_and_deleted(api, browser, monkeypatch):
    monkeypatch.setattr(agent_views, "LONG_POLL_S", 0)
    made = api().post("/api/hosts/", {"name": " Jetson "}, JSON).json()
    url, agent = f"/api/hosts/{made['host']['id']}/", Agent(None, made["token"])
    assert made["host"]["state"] == "new" and made["token"] in made["line"] and agent.claim().status_code == 204
    host = api("teammate").get(url).json()
    assert (host["name"], host["state"], host["machine"]["processor"]) == ("Jetson", "idle", "Cortex")
    assert made["token"] not in browser().get("/hosts/").text
    for verb in ("token", "revoke"):
        assert api("teammate").post(f"{url}{verb}/").status_code == 403
        assert browser("teammate").post(f"{url.removeprefix('/api')}{verb}/").status_code == 403
    assert api("teammate").put(url, {"name": "Mine"}, JSON).status_code == 403
    assert "already a host" in api().put(url, {"name": "This machine"}, JSON).json()["name"][0]
    assert api().put(url, {"name": "Orin"}, JSON).json()["name"] == "Orin"
    second = Agent(None, api().post(url + "token/").json()["token"])
    assert (agent.claim().status_code, second.claim().status_code) == (401, 204)
    assert api().post(url + "revoke/").json()["state"] == "revoked"
    assert second.claim().status_code == Agent(None, "").claim().status_code == 401
    assert api("teammate").delete(url).status_code == 403 and api().delete(url).status_code == 204
    assert api("admin").post(f"/api/hosts/{Host.local().pk}/revoke/").status_code == 400


def test_of_two_agents_with_one_token_the_later_takes_over(pi):
    statuses = [pi.claim(query).status_code for query in ("agent=a&new=1", "agent=b&new=1", "agent=a", "agent=b")]
    assert statuses == [204, 204, 409, 204]


def test_a_token_opens_no_other_hosts_job_and_no_page(pi, people):
    other = Agent(*actions.add(people["teammate"], "Laptop"))
    queue.enqueue(MeasureJob(architecture=NETWORK, target=Target()), host=pi.host)
    assert other.claim().status_code == 204
    url = "/agent/jobs/{id}/{attempt}/".format(**pi.claim().json())
    posts = [other.client.post(url + call, {"error": "No."}, JSON) for call in ("alive/", "result/")]
    assert {response.status_code for response in (other.client.get(url + "model/"), *posts)} == {404}
    assert (other.client.get("/api/hosts/").status_code, other.client.get("/hosts/").status_code) == (401, 302)
    assert Job.objects.get().status == "running"


def test_idle_agents_cannot_hold_every_thread_of_the_web_server(pi, monkeypatch):
    assert not any("Retry-After" in pi.claim() for _ in range(10))
    monkeypatch.setattr(agent_views, "LONG_POLL_S", 600)
    monkeypatch.setattr(agent_views, "_waiting_room", Semaphore(0))
    assert pi.claim()["Retry-After"] == "1"
    job = queue.enqueue(MeasureJob(architecture=NETWORK, target=Target()), host=pi.host)
    assert pi.claim().json()["id"] == job.pk


def test_a_measurement_outlasts_a_store_that_is_down_and_fails_with_the_cause_if_its_file_is_gone(pi, monkeypatch):
    def fetch():
        return pi.client.get("/agent/jobs/{id}/{attempt}/model/".format(**pi.claim().json())).status_code

    queue.enqueue(MeasureFileJob(file="own-models/gone", target=Target()), host=pi.host)
    with monkeypatch.context() as patch:
        patch.setattr(get_store(), "path", Mock(side_effect=StoreUnavailable("It does not answer.")))
        assert [fetch() for _ in range(5)] == [503] * 5
    assert fetch() == 404 and "own-models/gone" in Job.objects.get().failure


def test_the_reference_models_drift_is_shown_until_the_machine_changes(pi, api, browser):
    assert pi.client.get("/agent/reference/").json()["target"] == Target().plain()
    for latency_ms in (10, 10, 12):
        pi.client.post("/agent/reference/result/", {"samples_ms": [latency_ms], "runtime_version": "1"}, JSON)
    assert "20.0% above its usual 10 ms" in browser().get("/hosts/").text
    assert api().get(f"/api/hosts/{pi.host.pk}/").json()["drift"] == pytest.approx(0.2)
    pi.claim(runtimes={"onnxruntime": "2"})
    assert api().get(f"/api/hosts/{pi.host.pk}/").json()["drift"] is None


def test_a_search_is_timed_on_the_host_that_it_names(pi, api, browser, dataset):
    def started(**settings):
        return api().post("/api/searches/", {"dataset": dataset.pk, "trials": 2, **settings}, JSON).json()

    assert "There is no host Pie" in started(host="Pie")["host"][0]
    assert "has no ONNX Runtime on CUDA" in started(host=pi.host.pk, measure_on={"provider": "cuda"})["host"][0]
    search = started(host="Pi <b>")["id"]
    advance(search)
    assert set(Job.objects.values_list("host", flat=True)) == {pi.host.pk}
    assert api().get(f"/api/hosts/{pi.host.pk}/").json()["waiting"] == Job.objects.count()
    assert "Revoke its token" in api().delete(f"/api/hosts/{pi.host.pk}/").json()["host"][0]
    content = api().get(f"/api/searches/{search}/export/").content
    assert yaml.safe_load(content)["host"] == "Pi <b>"
    browser().post("/searches/import/", {"file": SimpleUploadedFile("s.yaml", content), "dataset": dataset.pk})
    assert [each.host for each in Search.objects.all()] == [pi.host] * 2
    assert browser().get(f"/searches/{search}/copy/").context["form"]["host"].value() == pi.host.pk


def test_a_search_measured_again_has_a_front_and_a_ranking_for_each_host(pi, search, api, browser):
    client, trainings = api(), Job.objects.filter(kind="train").count()
    assert measure_again(api("teammate"), search).status_code == 403
    timing = measure_again(client, search).json()
    assert timing["progress"]["waiting"] == 5 and "Timing" in browser().get(f"/searches/{search.pk}/hosts/").text
    pi.work(lambda job: 100 / simulate(job).latency_ms)
    pairs = client.get(f"/api/searches/{search.pk}/timings/correlations/").json()["results"]
    assert [(p["second"][:4], p["spearman"], p["kendall"]) for p in pairs] == [
        ("Pi <", -1, -1),
        ("MACs", 1, 1),
        ("MACs", -1, -1),
    ]
    own, there = (
        client.get(f"/api/searches/{search.pk}/trials/?{query}").json()["results"]
        for query in ("", f"timing={timing['id']}")
    )
    assert [row["latency_ms"] for row in there] == pytest.approx([100 / row["latency_ms"] for row in own], 1e-5)
    plot = browser().get(f"/searches/{search.pk}/figures/?timing={timing['id']}").json()["figures"]["pareto"]
    assert "Pi &lt;b&gt;" in plot["layout"]["xaxis"]["title"]["text"] and not plot["layout"]["shapes"]
    assert sorted(next(t for t in plot["data"] if t.get("uid"))["x"]) == sorted(row["latency_ms"] for row in there)
    pages = [browser().get(f"/searches/{search.pk}/?{query}").context for query in ("", f"timing={timing['id']}")]
    assert pages[0]["own_view"].conclusion() == pages[1]["own_view"].conclusion()
    page = browser().get(f"/searches/{search.pk}/hosts/")
    fronts = {t["legendgroup"] for t in json.loads(page.context["figures"])["pareto"]["data"] if t["mode"] == "lines"}
    assert len(fronts) == 2 and "Pi <b>" not in page.text and Job.objects.filter(kind="train").count() == trainings
    assert not any(layer["time_ms"] for layer in client.get(f"/api/searches/{search.pk}/models/1/").json()["layers"])


def test_failures_are_told_and_measuring_again_replaces_them(pi, search, api, browser):
    measure_again(api(), search)
    pi.work(lambda job: "It crashed.")
    assert "5 failed. It crashed." in browser().get(f"/searches/{search.pk}/hosts/").text
    timing = measure_again(api(), search).json()
    assert browser().get(f"/searches/{search.pk}/?timing={timing['id']}").status_code == 200
    assert Job.objects.filter(host=pi.host).count() == 5 and not timing["progress"]["failed"]
    assert api().delete(f"/api/searches/{search.pk}/timings/{timing['id']}/").status_code == 204
    assert not Job.objects.filter(host=pi.host).exists()


def test_a_running_search_does_not_wait_behind_one_that_is_measured_again(pi, search, api, dataset):
    measure_again(api(), search)
    running = (
        api()
        .post("/api/searches/", {"dataset": dataset.pk, "host": pi.host.pk, "measure_on": {"threads": 2}}, JSON)
        .json()["id"]
    )
    advance(running)
    assert Job.objects.get(pk=pi.claim().json()["id"]).search_id == running


def test_a_users_own_file_is_timed_plotted_and_freed(pi, search, api, browser, django_capture_on_commit_callbacks):
    timing, content = measure_again(api(), search).json()["id"], model_file(NETWORK)

    def upload(content, who="owner", **more):
        body = {"file": SimpleUploadedFile("mine<i>.onnx", content), "timing": timing, **more}
        return api(who).post(f"/api/searches/{search.pk}/own-models/", body)

    assert upload(content, "teammate").status_code == 403
    assert "neither an ONNX" in upload(b"text").json()["file"][0]
    assert "has no LiteRT" in upload(model_file(NETWORK, target=Target(runtime="litert"))).json()["host"][0]
    assert upload(content).status_code == upload(content, val_accuracy=0.8).status_code == 201
    assert pi.work(lambda job: 7) == [content] * 2
    plot = browser().get(f"/searches/{search.pk}/figures/?timing={timing}").json()["figures"]["pareto"]
    star, (line,) = plot["data"][-1], plot["layout"]["shapes"]
    assert (star["x"], star["y"], line["x0"], line["label"]["text"]) == ([7], [80], 7, "mine&lt;i&gt;.onnx")
    assert "mine" not in browser().get(f"/searches/{search.pk}/figures/").text
    names = [job.payload["file"] for job in Job.objects.filter(kind="measure-file")]
    with django_capture_on_commit_callbacks(execute=True):
        assert api().delete(f"/api/searches/{search.pk}/").status_code == 204
    assert not Job.objects.exists() and not any(map(get_store().exists, names))


def test_the_editor_predicts_for_the_chosen_host(pi, start, finish, api, browser):
    measure_again(api(), finish(start(trials=12))[0])
    pi.work(lambda job: 50 * simulate(job).latency_ms)
    space = api().get("/api/spaces/built-in/").json()["results"][1]["space"]
    here, there = (
        api().post("/api/spaces/preview/", {"space": space, "rounds": 1, "host": host}, JSON).json()
        for host in (None, pi.host.pk)
    )
    assert there["host"] == "Pi <b>" and there["networks_timed"] == 12
    assert there["spreads"]["latency_ms"]["median"] > 20 * here["spreads"]["latency_ms"]["median"]
    assert "Pi &lt;b&gt;: ONNX Runtime" in browser().get("/spaces/built-in/tiny/").text
