import json
import re
from math import log

import numpy as np
import pytest
import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext

from search_engine.reports.comparison import paired_test
from search_engine.reports.insights import hypervolumes, importances
from search_engine.search.config import SearchConfig
from tests.support.simulation import simulate
from webapp.files import get_store
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.networks.models import Training
from webapp.searches import actions, executor
from webapp.searches.models import Search
from webapp.searches.reading import view_of


@pytest.fixture
def search(start, finish):
    return finish(start(trials=14, strategy="random"))[0]


@pytest.fixture
def trials(search, api):
    return lambda **query: api().get(f"/api/searches/{search.pk}/trials/", query).json()["results"]


def test_another_reward_ranks_the_trials_anew_and_trains_nothing(search, trials, browser):
    jobs = Job.objects.count()
    by_accuracy, by_speed = trials(alpha=0, beta=0), trials(alpha=-5, beta=-5)
    assert by_accuracy[0]["trial"]["val_accuracy"] == max(row["trial"]["val_accuracy"] for row in by_speed)
    assert by_speed[0]["latency_ms"] == min(row["latency_ms"] for row in by_accuracy)
    assert trials(cost="params", alpha=-5, beta=-5)[0]["params"] == min(row["params"] for row in by_speed)
    figure = (
        browser().get(f"/searches/{search.pk}/figures/", {"alpha": -0.01, "beta": -0.01}).json()["figures"]["pareto"]
    )
    line = next(trace for trace in figure["data"] if trace["name"] == "Equal reward")
    assert np.ptp(np.array(line["y"]) * np.array(line["x"]) ** -0.01) < 1e-9 and Job.objects.count() == jobs


def test_trials_are_sorted_filtered_starred_and_annotated(search, trials, api):
    one, other, *_ = (row["number"] for row in trials())
    url = f"/api/searches/{search.pk}/models/{other}/"
    assert api("teammate").patch(url, {"starred": True}, "application/json").status_code == 403
    api().patch(url, {"starred": True, "note": "Ship THIS"}, "application/json")
    assert [[row["number"] for row in trials(**query)] for query in ({"show": "starred"}, {"text": "this"})] == [
        [other]
    ] * 2
    assert [row["number"] for row in trials(selected=f"{1 << one | 1 << other:x}")] == [one, other]
    macs = [row["macs"] for row in trials(sort="macs", reverse=1)]
    assert macs == sorted(macs, reverse=True)
    assert 0 < len(small := trials(max_file_mb=0.25)) < 14 and all(row["params"] < 62_500 for row in small)


def test_a_live_update_sends_only_the_trials_that_changed(search, browser):
    def sent(**query):
        traces = browser().get(f"/searches/{search.pk}/figures/", query).json()["figures"]["pareto"]["data"]
        return [number for trace in traces if trace.get("uid") == "trials" for number in trace["customdata"]]

    assert len(sent()) == 14 and 0 < len(sent(since=search.revision - 1)) <= 4 and not sent(since=search.revision)


@pytest.mark.parametrize("more", [{"trials": 6}, {"minutes": 60, "trials": 6}])
def test_an_ended_search_is_extended_and_its_finalists_stay_alike(more, search, api, finish):
    earlier = search.state.finalists
    api().post(f"/api/searches/{search.pk}/extend/", more, "application/json")
    search, _ = finish(Search.objects.get(pk=search.pk))
    finalists = [row for row in view_of(search).rows if row.number in search.state.finalists]
    assert (search.status, search.trials_done) == ("done", 20) and set(earlier) <= set(search.state.finalists)
    assert {row.final.epochs for row in finalists} == {15} and search.best


def test_a_cancelled_search_has_no_jobs_left_and_cannot_go_on(start, api):
    executor.advance((search := start()).pk)
    running = queue.claim(search.jobs.all(), "a")
    assert api().post(f"/api/searches/{search.pk}/cancel/").json()["status"] == "cancelled"
    assert not queue.heartbeat(running) and api().post(f"/api/searches/{search.pk}/resume/").status_code == 400


def test_deleting_a_search_frees_its_files_once_no_other_uses_them(
    start, finish, people, django_capture_on_commit_callbacks
):
    def with_files(job):
        if (result := simulate(job)).kind == "train":
            result = result.replace(weights=f"jobs/{Job.objects.get(status='running').pk}/1/weights")
            with get_store().writing(result.weights) as path:
                path.touch()
        return result

    first, second = (finish(start(trials=1), with_files)[0] for _ in range(2))
    weights = list(Training.objects.values_list("result__weights", flat=True))
    for search, left in ((first, 2), (second, 0)):
        with django_capture_on_commit_callbacks(execute=True):
            actions.delete(people["owner"], search)
        assert sum(map(get_store().exists, weights)) == Training.objects.count() == left


def test_a_limit_on_file_size_is_kept(start, finish):
    search, _ = finish(start(trials=6, max_file_mb=0.1))
    assert search.best["params"] * 4 < 100_000
    assert "file size is out of reach" in finish(start(max_file_mb=0.001))[0].state.message


def test_an_edited_network_is_trained_alike_onto_the_same_plot(search, browser, finish):
    url = f"/searches/{search.pk}/models/1/edit/"
    page = browser().get(url).context
    form = {field.html_name: field.value() for part in (page["form"], *page["stages"]) for field in part}
    assert "100% of the original" in browser().post(url, form, headers={"HX-Request": "true"}).text
    assert "Stage 2, width" in browser().post(url, form | {"stage2-width": 0, "train": ""}).text
    browser().post(url, form | {"stage2-width": 40, "stage4-layers": 1, "train": ""})
    edit, _ = finish(search.edits.get())
    record = edit.candidates.get().record
    assert [stage.width for stage in record.architecture.stages] == [16, 40, 48, 48]
    assert (record.trial.epochs, record.final.epochs) == (search.state.trial_epochs, search.state.final_epochs)
    traces = browser().get(f"/searches/{search.pk}/figures/").json()["figures"]["pareto"]["data"]
    assert [trace["x"] for trace in traces if trace["name"] == "Edited"] == [[record.latency_ms]] * 2


def test_layer_times_add_up_to_the_whole(search, api):
    url = f"/api/searches/{search.pk}/models/1/"
    api().post(url + "time-layers/")
    while job := queue.claim(Job.objects.all(), "agent"):
        queue.finish(job, simulate(queue.JOB.validate_python(job.payload)))
    model = api().get(url).json()
    assert len(model["layers"]) == 6 and sum(layer["macs"] for layer in model["layers"]) == model["macs"]
    assert sum(layer["time_ms"] for layer in model["layers"]) == pytest.approx(model["latency_ms"])


def test_a_search_exports_the_file_that_makes_it_again(search, browser):
    for name, parse in (("search.yaml", yaml.safe_load), ("search.json", json.loads)):
        assert SearchConfig.parse(parse(browser().get(f"/searches/{search.pk}/{name}").content)) == search.config


def test_searches_on_other_targets_are_compared_with_a_warning(search, start, finish, browser):
    same, other = finish(start())[0], finish(start(measure_on={"threads": 2}))[0]
    pages = [browser().get("/searches/compare/searches/", {"search": [search.pk, s.pk]}).text for s in (same, other)]
    assert [bool(re.search("different targets", page)) for page in pages] == [False, True]
    assert browser().get("/searches/compare/searches/", {"search": search.pk}).status_code == 400


def test_the_paired_test_is_mcnemars():
    first, second = np.array([True] * 1 + [False] * 9 + [True] * 90), np.array([False] * 1 + [True] * 99)
    assert paired_test(first, second) == pytest.approx((9, 1, 8.0, 2 * 11 / 1024))
    assert paired_test(first, first).p_value == 1


def test_hypervolume_counts_each_area_once():
    volumes = hypervolumes([(2, 0.6), (3, 0.55), (1, 0.7), (9, 0.99)], worst_cost=4, worst_accuracy=0.5)
    assert volumes == pytest.approx([0.1 * log(2)] * 2 + [0.2 * log(4)] * 2)


def test_the_choice_that_drives_a_value_is_found(search):
    rows = view_of(search).trained
    counts = [len(decision.options) for decision in view_of(search).decisions]
    assert importances(rows, counts, np.array([row.resolution[0] for row in rows], float)).argmax() == 0


def test_more_trials_need_no_more_queries(start, finish, browser):
    def queries(trials):
        base, client, counts = f"/searches/{finish(start(trials=trials, strategy='random'))[0].pk}/", browser(), []
        for path in (
            base,
            base + "trials/",
            base + "figures/",
            base + "insights/",
            f"/api{base}trials/",
            f"/api{base}models/",
        ):
            with CaptureQueriesContext(connection) as captured:
                assert client.get(path).status_code == 200
            counts.append(len(captured))
        return counts

    assert queries(2) == queries(25)
