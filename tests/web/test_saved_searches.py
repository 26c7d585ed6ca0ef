import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile

from search_engine.search.config import SearchConfig
from webapp.searches.models import SavedSearch, Search

JSON = "application/json"
SETTINGS = {"name": "Nightly", "trials": 7, "finalists": 2, "measure_on": {"batch": 64}, "reward": {"target": 3}}


@pytest.fixture
def saved(api, dataset):
    return SavedSearch.objects.get(
        pk=api().post("/api/saved-searches/", {**SETTINGS, "dataset": dataset.pk}, JSON).json()["id"]
    )


def form_of(client, saved, **changes):
    form = client.get(saved.get_absolute_url()).context["form"]
    shown = {field.name: field.value() for field in form if field.value() is not None}
    return client.post(saved.get_absolute_url(), shown | changes)


def test_saving_starts_nothing_and_anyone_can_start_it(saved, api, browser):
    assert not Search.objects.exists() and "Saved searches" in browser().get("/").text
    assert api("teammate").post(f"/api/saved-searches/{saved.pk}/start/").json()["owner"] == "teammate"
    browser().post(f"/searches/saved/{saved.pk}/start/")
    assert [search.config for search in Search.objects.all()] == [SearchConfig.parse(SETTINGS)] * 2


def test_the_form_keeps_what_it_does_not_show_and_only_the_owner_saves_over_it(saved, browser, api):
    assert form_of(browser("teammate"), saved, save="over", seed=1).status_code == 403
    assert api("teammate").put(f"/api/saved-searches/{saved.pk}/", {}, JSON).status_code == 403
    assert browser("teammate").post(f"/searches/saved/{saved.pk}/delete/").status_code == 403
    form_of(browser("teammate"), saved, save="", seed=2)
    form_of(browser(), saved, save="over", seed=3)
    assert [(each.owner.username, each.config) for each in SavedSearch.objects.all()] == [
        (owner, SearchConfig.parse({**SETTINGS, "seed": seed})) for owner, seed in (("teammate", 2), ("owner", 3))
    ]
    assert api().delete(f"/api/saved-searches/{saved.pk}/").status_code == 204 and not Search.objects.exists()


@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_it_goes_to_a_file_and_back(saved, browser, dataset, suffix):
    content = browser().get(f"/searches/saved/{saved.pk}/search.{suffix}").content
    assert SearchConfig.parse(yaml.safe_load(content)) == saved.config
    body = {"file": SimpleUploadedFile(f"s.{suffix}", content), "dataset": dataset.pk, "save": ""}
    assert "Nightly is saved" in browser().post("/searches/import/", body, follow=True).text
    assert [each.config for each in SavedSearch.objects.all()] == [saved.config] * 2


def test_it_outlives_its_data_and_is_not_started_on_other_data(saved, dataset, api, browser):
    dataset.delete()
    assert "has been deleted" in api().post(f"/api/saved-searches/{saved.pk}/start/").json()["dataset"][0]
    assert "has been deleted" in browser().get(saved.get_absolute_url()).text
