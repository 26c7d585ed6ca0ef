"""Final trainings and what a model's page shows, on really trained weights."""

import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from search_engine.datasets.importing import import_dataset
from search_engine.jobs import JOB, run_job
from search_engine.workplace import Workplace
from tests.support.images import CLASSES, picture
from webapp.datasets.models import Dataset
from webapp.files import get_store
from webapp.jobs import queue, worker
from webapp.jobs.models import Job
from webapp.searches.models import Search

SPACE = {"resolutions": [[16, 16]], "stem": {"width": 8}, "stages": [{"widths": [8, 16]}]}
LEARNS_NOTHING, TO_THE_END = {"optimizer": "sgd", "learning_rate": 1e-9}, {"epochs": 12, "recipe": "default"}


@pytest.fixture
def dataset(shapes):
    return Dataset.objects.create(name="Shapes", imported=import_dataset(shapes, get_store()).plain())


@pytest.fixture
def search(start, finish):
    def really(job):
        return run_job(job, Workplace(get_store(), f"test/{id(job)}-{Job.objects.count()}"))

    return finish(start(space=SPACE, trials=1, trial_epochs=0.1, final_epochs=0.1, recipe=LEARNS_NOTHING), really)[0]


@pytest.fixture(autouse=True)
def keep_the_tests_connection(monkeypatch):
    monkeypatch.setattr(worker, "close_old_connections", lambda: None)


def photo(kind):
    picture(kind, 999).save(content := io.BytesIO(), "PNG")
    return {"image": SimpleUploadedFile("photo.png", content.getvalue())}


def test_a_final_training_gives_a_better_model_beside_the_old_one(search, api, browser):
    url = f"/api/searches/{search.pk}/models/1/"
    training = api().post(url + "train/", TO_THE_END, "application/json").json()["id"]
    assert api().post(f"{url}pause/?training={training}").json()["status"] == "paused"
    assert not queue.claim(Job.objects.all(), "test")
    api().post(f"{url}resume/?training={training}")
    worker.run(training)
    model = api().get(url).json()
    (done,) = model["trainings"]
    assert done["score"]["test_accuracy"] > 0.9 > model["final"]["test_accuracy"]
    assert len(done["curves"]["val_accuracy"]) == 12
    further = api().post(f"{url}train/?training={training}", {}, "application/json").json()["id"]
    assert Job.objects.get(pk=further).payload["parent"] == Job.objects.get(pk=training).result["weights"]
    for kind in CLASSES:
        assert api().post(f"{url}predict/?training={training}", photo(kind)).json()["answers"][0]["label"] == kind
    assert (
        f"{done['score']['test_accuracy']:.1%}" in browser().get(url.removeprefix("/api"), {"training": training}).text
    )


def test_the_confusion_matrix_and_the_mistakes_add_up_to_the_accuracy(search, api, browser):
    url = f"/api/searches/{search.pk}/models/1/"
    right = round(24 * api().get(url).json()["final"]["test_accuracy"])
    confusion, mistakes = api().get(url + "confusion/").json(), api().get(url + "mistakes/").json()["results"]
    assert [sum(row) for row in confusion["counts"]] == [8, 8, 8]
    assert sum(confusion["counts"][at][at] for at in range(3)) == right == 24 - len(mistakes) < 24
    assert all(
        mistake["path"].startswith(mistake["label"]) and mistake["label"] != mistake["answer"] for mistake in mistakes
    )
    assert browser().get(url.removeprefix("/api") + "results/").text.count("<img") == len(mistakes)


def test_the_form_takes_a_recipe_and_a_teacher(search, browser):
    teacher = search.candidates.get(number=1)
    form = {"recipe": "genet", "epochs": 2, "afresh": "1", "teacher": teacher.pk}
    assert browser("teammate").post(teacher.get_absolute_url(), form).status_code == 403
    assert "Pause" in browser().post(teacher.get_absolute_url(), form, follow=True).text
    job = JOB.validate_python(Job.objects.get(search=None).payload)
    assert (job.recipe.optimizer, job.parent, job.teacher.weights) == ("sgd", None, teacher.record.final.weights)


def test_a_file_that_is_no_photo_is_refused(search, api):
    response = api().post(
        f"/api/searches/{search.pk}/models/1/predict/", {"image": SimpleUploadedFile("a.jpg", b"text")}
    )
    assert (response.status_code, list(response.json())) == (400, ["image"])


@pytest.mark.parametrize(("name", "started"), [("admin", True), ("owner", False)])
def test_only_an_administrators_search_file_may_name_a_path(name, started, browser, shapes):
    file = SimpleUploadedFile("search.yaml", f"data: {shapes}\nminutes: 3".encode())
    response = browser(name).post("/searches/import/", {"file": file})
    assert [search.dataset.source for search in Search.objects.all()] == [str(shapes)] * started
    assert started or "Only an administrator" in response.text


def test_two_models_are_compared_on_the_same_images(search, api, browser):
    url = f"/api/searches/{search.pk}/models/1/"
    worker.run(training := api().post(url + "train/", TO_THE_END, "application/json").json()["id"])
    keys = [f"{search.pk}-1", f"{search.pk}-1-{training}"]
    test = api().get(url + "compare/", {"model": keys[1]}).json()
    assert test["gained"] > test["lost"] and test["p_value"] < 0.05
    assert "a real difference" in browser().get("/searches/compare/models/", {"model": keys}).text
