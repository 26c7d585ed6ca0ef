"""Studies in the pages and the API, on made-up results."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from search_engine.architecture.presets import PRESETS
from search_engine.jobs import Failed
from search_engine.studies import STUDIES, parse_study
from tests.support.simulation import DATA, simulate
from tests.support.studies import SMALL
from webapp.datasets.models import Dataset
from webapp.searches.models import Search
from webapp.studies.actions import advance_studies
from webapp.studies.models import Study


@pytest.fixture
def begin(api, dataset):
    def post(key, **settings):
        body = {"dataset": dataset.pk, "settings": {"study": key, **SMALL[key], **settings}}
        return api().post("/api/studies/", body, "application/json")

    return post


@pytest.fixture
def end(finish):
    def run(study_id, answer=simulate):
        while (study := Study.objects.get(pk=study_id)).status == "running":
            for search in study.searches.values():
                finish(search, answer)
            advance_studies()
        return study

    return run


def as_shown(form):
    """What a browser sends for an untouched form."""
    values = {field.name: field.value() for field in form}
    firsts = {f.name: next(iter(f.field.choices))[0] for f in form if f.widget_type == "select" and not f.value()}
    return {name: value for name, value in (values | firsts).items() if value is not None and value is not False}


@pytest.mark.parametrize("key", STUDIES)
def test_an_untouched_form_gives_the_studys_defaults(key, browser, dataset):
    client, url = browser(), f"/studies/new/{key}/?dataset={dataset.pk}"
    response = client.post(url, as_shown(client.get(url).context["form"]))
    assert response.status_code == 302, response.context["form"].errors
    assert Study.objects.get().spec == parse_study({"study": key}) and Search.objects.count() == 1


def test_later_searches_start_by_themselves_and_everyone_can_read_the_results(begin, end, api, browser):
    started = begin("scaling", name="<b>Mine</b>", inherit=False).json()
    assert [step["name"] for step in started["steps"]] == ["Grid search"]
    advance_studies()
    assert Search.objects.count() == 1
    study = end(started["id"])
    assert (study.status, list(study.searches)) == ("done", ["Grid search", "Family", "Largest that fits"])
    line = api("teammate").get(f"/api/studies/{study.pk}/results/").json()["sections"][0]["lines"][0]
    model = f"/searches/{line['search']}/models/{line['number']}/"
    pages = [browser("teammate").get(url).text for url in (f"/studies/{study.pk}/", f"/studies/{study.pk}/report.html")]
    assert model in pages[0] and all("&lt;b&gt;Mine" in page and "<b>Mine" not in page for page in pages)
    assert api().get(f"/api{model}").json()["trial"]["val_accuracy"] == pytest.approx(line["cells"][6] / 100)
    assert parse_study(json.loads(browser().get(f"/studies/{study.pk}/study.json").text)) == study.spec


def test_a_search_that_only_times_has_a_page(begin, end, browser):
    study = end(begin("blocks", batches=[2], widths=[8], presets=[]).json()["id"])
    assert browser().get(study.searches["Batch 2"].get_absolute_url()).status_code == 200


def test_any_llr_search_shows_its_pseudo_gradients(start, finish, api, browser):
    search, _ = finish(start(strategy="llr", space="genet-tiny", trials=6, llr={"masters": 1}))
    gradients = api().get(f"/api/searches/{search.pk}/llr/").json()["sections"][0]
    assert "too few variants" in gradients["finding"] and gradients["figure"]["data"]
    assert "too few variants" in browser().get(f"/searches/{search.pk}/llr/").text


def test_a_study_waits_for_its_dataset(api):
    dataset = Dataset.objects.create(name="Slow")
    body = {"dataset": dataset.pk, "settings": {"study": "se", "target_ms": 1}}
    assert api().post("/api/studies/", body, "application/json").json()["steps"] == []
    Dataset.objects.update(imported=DATA.plain())
    advance_studies()
    assert list(Study.objects.get().searches) == ["With SE"]


def test_a_study_fails_with_the_reason_of_its_search(begin, end, api):
    study = end(
        begin("se").json()["id"], lambda job: Failed(reason="No room.") if job.kind == "train" else simulate(job)
    )
    assert (study.status, study.message) == ("failed", "With SE: Every training has failed. No room.")
    second = begin("se").json()
    api().delete(f"/api/searches/{second['steps'][0]['search']}/")
    assert "has been deleted" in end(second["id"]).message


def test_only_its_owner_or_an_administrator_cancels_or_deletes_it(begin, api):
    url = f"/api/studies/{begin('se').json()['id']}/"
    assert [api("teammate").post(f"{url}cancel/").status_code, api("teammate").delete(url).status_code] == [403, 403]
    assert api().post(f"{url}cancel/").json()["status"] == Search.objects.get().status == "cancelled"
    assert api().post(f"{url}cancel/").status_code == 400
    assert api("admin").delete(url).status_code == 204 and not Search.objects.exists()


def test_bad_settings_name_their_field_and_start_nothing(begin, browser, dataset):
    assert list(begin("scaling", epochs=0).json()) == ["settings.scaling.epochs"]
    assert list(begin("llr", network="mobilenet-v3-small").json()) == ["network"]
    client, url = browser(), f"/studies/new/scaling/?dataset={dataset.pk}"
    shown = as_shown(client.get(url).context["form"])
    for field, value in {"phis": "1, x", "bases": "1.2", "file": SimpleUploadedFile("a.json", b"{}")}.items():
        assert list(client.post(url, {**shown, field: value}).context["form"].errors) == [field]
    assert not Study.objects.exists()


def test_the_sliders_network_is_the_one_that_is_downloaded_and_trained(start, finish, browser, api):
    search, client = finish(start(trials=1))[0], browser()
    url = f"/studies/scale/?network={search.pk}-1&phi=1.5&width=1.5"
    shown = client.get(url).context
    assert shown["architecture"].stages[-1].width == 80 and shown["architecture"].resolution == (35, 35)
    assert json.loads(client.get(f"{url}&download=1").text) == shown["architecture"].plain()
    new = f"/studies/new/multipliers/?{shown['alone']}"
    client.post(new, as_shown(client.get(new).context["form"]))
    assert Study.objects.get().searches["Grid"].config.space.networks[1] == shown["architecture"]
    assert "past its limits" in client.get("/studies/scale/?network=efficientnet-b7&phi=7").text
    assert client.get("/studies/scale/?network=b9").status_code == 404
    body = {"network": "efficientnet-b0", "depth": 1.2, "width": 1.1, "resolution": 260 / 224}
    scaled = api().post("/api/studies/scale/", body, "application/json").json()
    assert scaled["architecture"]["stages"] == PRESETS["efficientnet-b2"].plain()["stages"]
    assert scaled["macs"] == 993_561_872
