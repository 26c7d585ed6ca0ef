import json

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from search_engine.architecture.blocks import BLOCKS, Block
from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.latency.spec import MeasureJob, Target
from search_engine.schema import parse_document
from search_engine.search.config import SearchConfig
from search_engine.spaces.builtin import SPACES, builtin_space
from tests.support.simulation import simulate
from webapp.hosts.models import Host
from webapp.networks.reuse import remember
from webapp.spaces.catalogue import catalogue
from webapp.spaces.models import SavedSpace

JSON = "application/json"
TINY = builtin_space("tiny", (28, 28))


def design(locked=(), **changes):
    return {"space": TINY.plain() | {"name": "Mine"} | changes, "locked": locked}


def upload(name, text):
    return {"file": SimpleUploadedFile(name, text.encode())}


def time_networks(how_many):
    rng = np.random.default_rng(how_many)
    for _ in range(how_many):
        choices = tuple(rng.integers([len(decision.options) for decision in TINY.decisions]))
        job = MeasureJob(architecture=TINY.architecture(choices, 1, 2), target=Target())
        remember(job, simulate(job), Host.local())


@pytest.fixture
def save(api):
    return lambda *locked, **changes: api().post("/api/spaces/", design(locked, **changes), JSON).json()["id"]


@pytest.mark.parametrize(("name", "allowed"), [("owner", True), ("admin", True), ("teammate", False)])
def test_everyone_reads_and_copies_but_only_the_owner_or_an_administrator_changes(name, allowed, save, api, browser):
    changed, by_api, by_page = save(), save(), save()
    assert api(name).get("/api/spaces/").json()["count"] == 3
    assert ('id="save"' in browser(name).get(f"/spaces/{changed}/").text) == allowed
    assert api(name).put(f"/api/spaces/{changed}/", design(name="New"), JSON).status_code == (200 if allowed else 403)
    assert api(name).delete(f"/api/spaces/{by_api}/").status_code == (204 if allowed else 403)
    assert browser(name).post(f"/spaces/{by_page}/delete/").status_code == (302 if allowed else 403)
    assert [saved.name for saved in SavedSpace.objects.all()] == (["New"] if allowed else ["Mine"] * 3)
    copy = api(name).post(f"/api/spaces/{changed}/copy/").json()
    assert copy["owner"] == name and copy["name"].endswith("(copy)")


def test_a_save_does_not_overwrite_one_made_since(save, api):
    url = f"/api/spaces/{save()}/"
    assert api().put(url, design(name="First") | {"revision": 1}, JSON).json()["revision"] == 2
    assert "saved elsewhere" in api().put(url, design(name="Second") | {"revision": 1}, JSON).json()["revision"][0]
    assert SavedSpace.objects.get().name == "First"


def test_a_locked_stage_is_searched_as_its_reference_and_keeps_its_options(save):
    saved = SavedSpace.objects.get(pk=save(2))
    space = saved.space
    assert {len(d.options) for d in space.decisions if d.group == "Stage 2"} == {1}
    assert space.stages[0] == TINY.stages[0] and saved.design.space.stages == TINY.stages
    assert space.architecture(space.reference.choices, 1, 2) == TINY.architecture(TINY.reference.choices, 1, 2)


@pytest.mark.parametrize("suffix", ["yaml", "json"])
@pytest.mark.parametrize("name", SPACES)
def test_an_export_is_a_search_file_and_imports_again(name, suffix, browser):
    client, space = browser(), builtin_space(name, (224, 224))
    text = client.get(f"/spaces/built-in/{name}/space.{suffix}").text
    assert SearchConfig.parse(parse_document(text, f"a.{suffix}")).space.plain() == space.plain()
    assert client.post("/spaces/", upload(f"a.{suffix}", text), follow=True).status_code == 200
    assert SavedSpace.objects.get().space.plain() == space.plain()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("{resolutions: [[8, 8]], stages: [{widths: [8]}]}", "wide"),
        ("{minutes: 3, data: /photos, space: {name: own, resolutions: [[8, 8]], stages: [{widths: [8]}]}}", "own"),
        ("space: small", "small"),
    ],
)
def test_import_takes_a_bare_space_or_a_whole_search_file(text, name, api):
    assert api().post("/api/spaces/import/", upload("wide.yaml", text)).json()["name"] == name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [", "cannot be read"),
        ("minutes: 3", "holds no space"),
        ("space: auto", "chosen for the data"),
        ("space: huge", "there is no space"),
        ("space: [1]", "valid dictionary"),
        ("{resolutions: [[8, 8]], stages: [{widths: [0]}]}", "stages.0.widths.0"),
        pytest.param("#" * 1_000_001, "at most", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(text, cause, api, browser):
    assert cause in api().post("/api/spaces/import/", upload("a.yaml", text)).json()["file"][0]
    assert cause in browser().post("/spaces/", upload("a.yaml", text)).text
    assert not SavedSpace.objects.exists()


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (design(name=" "), "space.name"),
        (design(locked=[4]), "locked"),
        (design(stages=[{"widths": [8, "wide"]}]), "space.stages.0.widths.1"),
        (design(stages=[{"widths": [8], "blocks": ["bl"]}]), "space.stages.0"),
    ],
)
def test_a_mistake_is_named_by_its_field(body, field, api):
    response = api().post("/api/spaces/", body, JSON)
    assert (response.status_code, list(response.json())) == (400, [field])


def test_a_name_stays_text(save, browser, api):
    pk = save(name='</script><img src=x>"../')
    for path in ("", f"{pk}/", f"{pk}/delete/"):
        text = browser().get(f"/spaces/{path}").text
        assert "&lt;img src=x&gt;" in text and "<img src=x>" not in text
    disposition = api().get(f"/api/spaces/{pk}/export/?type=json")["Content-Disposition"]
    assert disposition == 'attachment; filename="scriptimg-srcx.json"'


def test_a_new_block_appears_in_the_editor(monkeypatch):
    monkeypatch.setitem(BLOCKS, "fused", Block(BLOCKS["conv"].branch, "Fused", expansions=(8,)))
    options = {control["field"]: control["options"] for control in catalogue()["stage"]}
    assert {"value": "fused", "label": "Fused"} in options["blocks"]
    assert {"value": 8, "label": "8"} in options["expansions"]


def test_the_preview_of_two_networks_gives_their_costs(api, dataset):
    body = design(resolutions=[[8, 8]], stages=[{"widths": [64, 8]}])
    space = SearchConfig.parse({"space": body["space"]}).space
    small, large = sorted(count(build_graph(space.architecture(c, 1, 2)).layers).macs for c in space.extremes())
    question = body | {"dataset": dataset.pk, "cost": "macs", "target": small}
    answer = api().post("/api/spaces/preview/", question, JSON).json()
    macs = answer["spreads"]["macs"]
    assert (answer["size"], macs["least"], macs["most"], macs["reference"]) == (2, small, large, large)
    assert macs["within_target"] == macs["counts"][0] / answer["sampled"] == pytest.approx(0.5, abs=0.1)


def test_latency_is_predicted_only_from_enough_measurements_of_the_same_target(api, browser, dataset):
    question = design() | {"dataset": dataset.pk, "target": 2, "rounds": 1}

    def panel(**changes):
        return browser().post("/spaces/preview/", question | changes, JSON).json()["panels"]["costs"]

    time_networks(3)
    assert "has timed 3 of the 10" in panel()
    time_networks(60)
    assert ">predicted<" in panel() and "are within 2 ms" in panel()
    assert "No network is likely" in panel(target=1e-9)
    assert "has timed 0 of" in panel(measure_on={"threads": 2})
    spreads = api().post("/api/spaces/preview/", question, JSON).json()["spreads"]
    assert spreads["latency_ms"]["reference"] == pytest.approx(spreads["macs"]["reference"] / 1e6, rel=0.25)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (design([1, 2, 3], resolutions=[[8, 8]]) | {"cost": "macs", "target": 5}, '"size\\">1<'),
        (design(stages=[{"widths": list(range(1, 33)), "layers": [1, 2]}] * 32) | {"rounds": 1}, "2.5 \\u00d7 10"),
        (design() | {"dataset": 10**30}, "no imported dataset"),
        ([], "must hold keys"),
    ],
)
def test_the_preview_answers_at_the_edges(body, said, browser):
    assert said in browser().post("/spaces/preview/", json.dumps(body), JSON).text
