"""Datasets with boxes, and detectors, on the pages and in the API."""

import io

import numpy as np
import pytest
from safetensors.numpy import load_file

from search_engine.datasets.importing import import_dataset
from search_engine.jobs import run_job
from search_engine.search.config import SearchConfig
from search_engine.spaces.fixed import FixedSpace
from search_engine.workplace import Workplace
from tests.support.scenes import BACKBONE, put, scene, voc, write_scenes
from tests.support.simulation import simulate
from webapp.datasets.models import Dataset
from webapp.files import get_store
from webapp.searches import actions
from webapp.searches.models import Search

MARKUP = "<b>red"


@pytest.fixture
def boxes(tmp_path):
    write_scenes(tmp_path, 60)
    put(tmp_path / "0.xml", voc([("&lt;b>red", 1, 2, 30, 40)]))
    return Dataset.objects.create(name="Blocks", imported=import_dataset(tmp_path, get_store()).plain())


@pytest.fixture
def really(finish):
    """Trains and exports for real."""
    numbers = iter(range(10**6, 10**7))

    def answer(job):
        return simulate(job) if job.kind == "measure" else run_job(job, Workplace(get_store(), f"jobs/{next(numbers)}"))

    return lambda search: finish(search, answer)[0]


@pytest.fixture
def classifier(people, shapes, really):
    dataset = Dataset.objects.create(name="Shapes", imported=import_dataset(shapes, get_store()).plain())
    space = FixedSpace(networks=[BACKBONE.replace(resolution=(16, 16))], take="all")
    return really(actions.start(people["owner"], dataset, SearchConfig(space=space, trials=1, trial_epochs=1)))


def test_the_audit_draws_each_box_and_finds_images_by_any_class_in_them(boxes, browser, api):
    page = browser().get(boxes.get_absolute_url(), {"label": MARKUP}).text
    assert '<rect x="1.0" y="2.0" width="29.0" height="38.0"/>' in page and MARKUP not in page
    found = [api().get(f"/api/datasets/{boxes.pk}/images/", {"label": label}).json() for label in ("red", "blue")]
    assert [listed["count"] for listed in found] == [59, 59]
    first = found[0]["results"][0]
    assert [(box["label"], *box["box"]) for box in first["scene"]["boxes"]] == scene(int(first["path"][:-4]))[1]


def test_a_classifier_becomes_a_teammates_detector(classifier, boxes, really, browser, api):
    source, client = classifier.candidates.get(), browser("teammate")
    assert "Use as a detector" in client.get(source.get_absolute_url()).text
    asked = {"dataset": boxes.pk, "anchors": "fitted", "width": 72, "epochs": 40}
    assert "greater than" in client.post(f"{source.get_absolute_url()}detector/", {**asked, "epochs": 0}).text
    client.post(f"{source.get_absolute_url()}detector/", asked)
    search = really(Search.objects.get(owner__username="teammate"))
    detector = search.candidates.get()
    assert search.state.recommended == 1 and detector.record.architecture.resolution == (48, 72)
    stems = [load_file(get_store().path(c.record.trained.weights))["stem.weight"].ravel() for c in (source, detector)]
    assert search.jobs.get(kind="train").payload["parent"] == source.record.trained.weights and np.dot(*stems) > 0

    url, route = detector.get_absolute_url(), f"/api/searches/{search.pk}/models/1"
    page = client.get(url).text
    assert "Test mAP" in page and "without NMS" in page and "Use as a detector" not in page
    assert 'class="right"' in client.get(f"{url}results/").text
    assert api().get(f"{route}/average-precision/").json()["ap50"] == detector.record.trained.test.ap50 > 0.7
    scenes = [entry["scene"]["boxes"] for entry in api().get(f"{route}/detections/").json()["results"]]
    assert [sum(box["kind"] in ("right", "missed") for box in own) for own in scenes] == [2] * boxes.info.size("test")
    assert api().get(f"{route}/confusion/").status_code == 400

    def photo():
        scene(7)[0].resize((360, 240)).save(content := io.BytesIO(), "png")
        content.seek(0)
        return {"image": content}

    best = api().post(f"{route}/predict/", photo()).json()["answers"][0]
    true = next(box for label, *box in scene(7)[1] if label == best["label"])
    assert best["box"] == pytest.approx(np.multiply(true, 3), abs=30)
    assert 'viewBox="0 0 360 240"' in client.post(f"{url}try/", photo()).text


def test_only_a_dataset_with_boxes_makes_a_detector(classifier, boxes, api):
    def ask(**body):
        return api().post(f"/api/searches/{classifier.pk}/models/1/detector/", body, "application/json")

    assert ask(dataset=classifier.dataset_id).json() == {"dataset": ["Choose a dataset with boxes."]}
    assert ask(dataset=boxes.pk, width=1024, height=4).status_code == 201
    assert ask(dataset=boxes.pk, height=1024).status_code == 400
    assert api().get(f"/api/searches/{classifier.pk}/models/1/detections/").status_code == 400
