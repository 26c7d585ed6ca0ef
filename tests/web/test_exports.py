import zipfile

import pytest
from PIL import Image
from safetensors.numpy import load, save_file

from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.backends.weights import untrained_weights
from search_engine.export.formats import file_suffix
from search_engine.jobs import JOB, Failed
from tests.support.simulation import DATA, simulate
from webapp.files import get_store
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.searches import exports
from webapp.searches.trained_models import Model

HTMX = {"HX-Request": "true"}
INT8 = "runtime=litert&precision=int8"


@pytest.fixture
def model(start, finish):
    search, _ = finish(start())
    return Model(search.candidates.get(number=search.state.recommended))


def work(**changes):
    """Answers the waiting export with a bundle whose model is its own file name."""
    job = queue.claim(Job.objects.filter(kind="export"), "test")
    asked = JOB.validate_python(job.payload)
    name = f"model.{file_suffix(asked.target)}"
    with get_store().writing(f"bundle{job.pk}") as path, zipfile.ZipFile(path, "w") as bundle:
        bundle.writestr("model.json", f'{{"format": 1, "model": "{name}"}}')
        bundle.writestr(name, name)
    queue.finish(job, simulate(asked).replace(bundle=f"bundle{job.pk}", **changes))
    return asked


def in_api(model):
    return f"/api/searches/{model.candidate.search_id}/models/{model.candidate.number}/"


def test_the_api_makes_each_variant_once_and_serves_it(model, api):
    client, url = api("teammate"), in_api(model)
    assert client.get(f"{url}file/?{INT8}").status_code == 404
    first = client.post(f"{url}export/", {"runtime": "litert", "precision": "int8"}, "application/json")
    assert (first.status_code, first.json()["status"]) == (202, "queued")
    assert client.post(f"{url}export/?{INT8}", {}, "application/json").json() == first.json()
    assert work().latency_ms is None and not Job.objects.filter(status="queued").exists()
    response = client.get(f"{url}file/?{INT8}")
    assert response.content == b"model.int8.tflite" and ".int8.tflite" in response["Content-Disposition"]
    listed = client.get(f"{url}exports/").json()["exports"]
    assert [(each["target"]["precision"], each["status"]) for each in listed] == [("fp32", "done"), ("int8", "done")]
    assert client.get(url).json()["export"] == listed[0]


@pytest.mark.parametrize(
    ("body", "field"),
    [({"precision": "int4"}, "precision"), ({"format": "tflite"}, "format"), (["int8"], "non_field_errors")],
)
def test_a_bad_variant_is_refused_by_its_field(body, field, model, api):
    response = api().post(f"{in_api(model)}export/", body, "application/json")
    assert (response.status_code, list(response.json())) == (400, [field])


def test_the_card_waits_for_a_file_and_says_when_it_is_not_faithful(model, browser):
    client, url = browser(), f"{model.get_absolute_url()}export/"
    waiting = client.post(f"{url}?{INT8}", headers=HTMX).text
    assert "Checking…" in waiting and "hx-trigger" in waiting
    work(faithful=False, repairs=("Left in float: <stem>.",))
    card = client.get(url, headers=HTMX).text
    assert "Not recommended" in card and "Left in float: &lt;stem&gt;." in card and "hx-trigger" not in card
    assert card.count("data-variant") == 6 and card.count("Download ONNX") == 1 and "data-begin" not in card
    assert client.post(f"{url}?precision=int4").status_code == 400


def test_a_loss_that_shows_only_on_the_test_split_is_said(model, browser):
    client, url, test = browser(), f"{model.get_absolute_url()}export/", model.trained.test
    assert "below torch" not in client.post(f"{url}?{INT8}", headers=HTMX).text
    work(test=test.replace(correct=test.correct - test.total // 50))
    assert "below torch" in client.get(url, headers=HTMX).text


def test_a_failed_export_is_shown_and_can_be_asked_for_again(model, browser):
    client, url = browser(), f"{model.get_absolute_url()}export/"
    client.post(f"{url}?{INT8}")
    queue.finish(queue.claim(Job.objects.filter(kind="export"), "test"), Failed(reason="The disk is full."))
    assert "The disk is full." in client.get(url, headers=HTMX).text
    assert "Checking…" in client.post(f"{url}?{INT8}", headers=HTMX).text


def test_stored_weights_are_served_and_classify_without_a_job(model, api, browser):
    architecture = model.candidate.record.architecture
    weights = untrained_weights(build_graph(architecture))
    weights["logits.bias"][1] = 1000
    with get_store().writing(model.trained.weights) as path:
        save_file(weights, path)
    assert exports.predictor(model)(Image.new("RGB", (40, 30)))[0] == (DATA.classes[1], 1)
    assert load(api().get(f"{in_api(model)}weights/").content).keys() == weights.keys()
    assert Architecture.parse(browser().get(f"{model.get_absolute_url()}architecture.json").json()) == architecture
