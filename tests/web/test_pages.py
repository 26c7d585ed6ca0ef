import csv

import pytest
from django.core.management import call_command

from search_engine.jobs import Failed
from tests.support.simulation import simulate
from webapp.searches.models import Search

MARKUP = '<img src=x onerror="alert(1)">'
FORM = {
    "runtime": "litert",
    "precision": "int8",
    "threads": 1,
    "cost": "latency_ms",
    "minutes": 5,
    "space": "auto",
    "strategy": "ppo",
    "alpha": 0,
    "beta": -1,
    "seed": 3,
}


def every_page(search):
    base = search.get_absolute_url()
    parts = (
        "",
        "progress/",
        "trials/",
        "figures/",
        "insights/",
        "?alpha=-1&cost=macs",
        "figures/?alpha=-1&cost=macs",
        "search.yaml",
        "trials.csv",
        "report.html",
        "copy/",
    )
    return ["/", *(base + part for part in parts), *(c.get_absolute_url() for c in search.candidates.all())]


@pytest.mark.parametrize("kind", ["new", "one trial", "several", "all failed", "unreachable"])
def test_pages_work_in_every_state_and_keep_text_as_text(kind, start, finish, browser):
    search = start(
        name=MARKUP, trials=1 if kind == "one trial" else 5, reward={"target": 1e-4 if kind == "unreachable" else None}
    )
    if kind != "new":
        finish(
            search, lambda job: Failed(reason=MARKUP) if kind == "all failed" and job.kind == "train" else simulate(job)
        )
    for path in every_page(search):
        response = browser().get(path)
        assert response.status_code == 200, path
        assert MARKUP not in response.text or path.endswith((".csv", ".yaml")), path


def test_the_form_starts_the_search_that_it_describes(browser, dataset):
    response = browser().post("/searches/new/", {**FORM, "dataset": dataset.pk, "target": 2.5})
    search = Search.objects.get()
    assert response.url == search.get_absolute_url()
    assert (search.config.strategy, search.config.seed, search.config.reward.beta, search.config.reward.target) == (
        "ppo",
        3,
        -1,
        2.5,
    )


def test_a_bad_value_is_shown_at_its_field_and_nothing_typed_is_lost(browser, dataset):
    response = browser().post("/searches/new/", {**FORM, "dataset": dataset.pk, "target": -1, "name": "keep me"})
    assert list(response.context["form"].errors) == ["target"] and 'value="keep me"' in response.text


def test_the_plot_keeps_short_and_long_trainings_on_separate_fronts(start, finish, browser):
    search, _ = finish(start(trials=8))
    traces = {
        t["name"]: t for t in browser().get(f"/searches/{search.pk}/figures/").json()["figures"]["pareto"]["data"]
    }
    assert len(traces["Trials, 3 epochs"]["x"]) == 8
    assert set(traces["trials front"]["y"]) <= set(traces["Trials, 3 epochs"]["y"])
    assert set(traces["finalists front"]["y"]) <= set(traces["Finalists, 15 more"]["y"])
    assert traces["Recommended"]["customdata"] == [search.state.recommended]


def test_a_formula_stays_text_in_the_csv(start, finish, browser):
    search, _ = finish(start(trials=1), lambda job: Failed(reason="=1+1") if job.kind == "train" else simulate(job))
    (row,) = csv.DictReader(browser().get(f"/searches/{search.pk}/trials.csv").text.splitlines())
    assert row["error"] == "'=1+1"


def test_the_api_lists_trials_and_models(start, finish, api):
    search, _ = finish(start(trials=6))
    shown = api().get(f"/api/searches/{search.pk}/").json()
    trials = api().get(f"/api/searches/{search.pk}/trials/?page_size=4").json()
    model = api().get(f"/api/searches/{search.pk}/models/{shown['recommended']['number']}/").json()
    assert (shown["status"], shown["progress"]["share"], trials["count"], len(trials["results"])) == ("done", 1, 6, 4)
    assert model["export"]["status"] == "done" and model["measured"]["samples_ms"] == [model["latency_ms"]]
    assert api().post(f"/api/searches/{search.pk}/stop/").status_code == 400


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"minutes": -1}, "minutes"),
        ({"dataset": 10**30}, "dataset"),
        ({"name": "a\0"}, "name"),
        ({"data": "/"}, "data"),
    ],
)
def test_the_api_names_a_bad_field(body, field, api):
    response = api().post("/api/searches/", body, "application/json")
    assert (response.status_code, list(response.json())) == (400, [field])


def test_the_schema_is_valid(api, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/searches/{id}/stop/" in api().get("/api/schema/").text


def test_the_migrations_are_up_to_date(capsys):
    call_command("makemigrations", "--check", "--dry-run")
    assert "No changes" in capsys.readouterr().out
