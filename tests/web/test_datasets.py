import shutil
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from search_engine.datasets import limits
from search_engine.search.config import SearchConfig
from search_engine.workplace import Workplace
from tests.support.images import write_class_folders
from webapp.datasets.importing import add_dataset, run_import
from webapp.datasets.models import Dataset
from webapp.files import get_store
from webapp.searches import actions

ROLES = [("owner", True), ("admin", True), ("teammate", False)]
JSON = {"content_type": "application/json"}


@pytest.fixture
def upload(tmp_path):
    """Its own split, with a leak, a conflict, a damaged file, a small class and names that need escaping."""
    folder = write_class_folders(tmp_path / "data" / "train", 20, names=("<i>a&b", "nul\x01"))
    write_class_folders(tmp_path / "data" / "test", 3, names=("<i>a&b", "nul\x01", "rare"), first_seed=19)
    shutil.copy(folder / "<i>a&b" / "0.png", folder / "nul\x01" / "copy.png")
    (folder / "<i>a&b" / "<broken>.jpg").touch()
    content = Path(shutil.make_archive(tmp_path / "packed", "gztar", folder.parent)).read_bytes()
    return lambda: SimpleUploadedFile("my photos.tar.gz", content)


def read(dataset):
    run_import(dataset, Workplace(get_store(), "job"))
    return Dataset.objects.filter(pk=dataset.pk).first()


@pytest.fixture
def photos(people, upload):
    return read(add_dataset(people["owner"], file=upload()))


def test_the_page_shows_the_audit_and_keeps_names_as_text(photos, browser):
    def page(**query):
        return browser("teammate").get(photos.get_absolute_url(), query)

    first = page().text
    assert photos.name == "my photos" and "&lt;i&gt;a&amp;b" in first and "<i>" not in first
    for finding in ("2 pictures are in more than one", "1 picture is filed", "uneven", "training split has no image"):
        assert finding in first
    assert (first.count("/images/"), page(page=2).text.count("/images/")) == (36, 14)
    assert page(label="<i>a&b", split="test").text.count("/images/") == 3
    assert "train/&lt;i&gt;a&amp;b/&lt;broken&gt;.jpg" in page(show="skipped").text
    assert [page(show=kind).text.count("/images/") for kind in ("duplicates", "conflicts", "leaks")] == [6, 2, 4]
    assert page(label="other").status_code == 404 and "Delete" not in first


def test_the_api_gives_the_same_audit(photos, api):
    def get(path, **query):
        return api("teammate").get(f"/api/datasets/{photos.pk}/{path}/", query)

    audit = get("audit").json()
    assert audit["classes"] == {"<i>a&b": 23, "nul\\x01": 24, "rare": 3} and audit["imbalance"] == 8
    assert [audit[name] for name in ("skipped", "duplicates", "conflicts", "leaks")] == [1, 3, 1, 2]
    assert get("skipped").json()["results"][0]["path"] == "train/<i>a&b/<broken>.jpg"
    leak = get("duplicates", kind="leaks").json()["results"][0]
    assert {image["path"] for image in leak["images"]} == {"test/<i>a&b/19.png", "train/<i>a&b/19.png"}
    rare = get("images", label="rare", page_size=2).json()
    assert rare["count"] == 3 and [image["split"] for image in rare["results"]] == ["test", "test"]
    assert get("images/49")["Content-Type"] == "image/png" and get("images/50").status_code == 404
    assert list(get("images", split="other").json()) == ["split"]
    assert list(get("duplicates", kind="paths").json()) == ["kind"]


@pytest.mark.parametrize(("name", "allowed"), ROLES)
def test_who_can_set_mirroring(name, allowed, photos, api, browser):
    assert not photos.info.mirror
    answer = api(name).patch(f"/api/datasets/{photos.pk}/", {"mirror": True}, **JSON)
    assert answer.status_code == (200 if allowed else 403) and Dataset.objects.get().info.mirror == allowed
    assert browser(name).post(f"/datasets/{photos.pk}/mirror/", {"mirror": "off"}).status_code == (
        302 if allowed else 403
    )
    assert Dataset.objects.get().info == photos.info
    assert list(api().patch(f"/api/datasets/{photos.pk}/", {}, **JSON).json()) == ["mirror"]


@pytest.mark.parametrize(("name", "allowed"), ROLES)
def test_who_can_delete_and_shared_files_go_with_the_last(name, allowed, photos, people, upload, api, browser):
    twin, store = read(add_dataset(people["owner"], file=upload())), get_store()
    assert api(name).delete(f"/api/datasets/{twin.pk}/").status_code == (204 if allowed else 403)
    assert store.exists(twin.upload) != allowed
    assert browser().get(f"/datasets/{photos.pk}/images/0/").status_code == 200
    assert browser(name).post(f"/datasets/{photos.pk}/delete/").status_code == (302 if allowed else 403)
    assert Dataset.objects.exists() == store.exists(photos.info.folder) != allowed


def test_a_dataset_that_a_search_uses_is_kept(photos, people, api):
    actions.start(people["teammate"], photos, SearchConfig())
    answer = api().delete(f"/api/datasets/{photos.pk}/")
    assert answer.status_code == 400 and "1 search uses it" in answer.json()["dataset"][0]
    assert get_store().exists(photos.info.folder)


def test_deleting_during_the_import_leaves_no_files_and_spares_the_source(people, api, tmp_path):
    folder = write_class_folders(tmp_path / "data", first_seed=700)
    dataset, before = add_dataset(people["admin"], path=str(folder)), set(get_store().path("datasets").glob("*"))
    assert "still being read" in api().get(f"/api/datasets/{dataset.pk}/audit/").json()["dataset"][0]
    assert api("admin").delete(f"/api/datasets/{dataset.pk}/").status_code == 204
    assert read(dataset) is None and set(get_store().path("datasets").glob("*")) == before
    assert len(list(folder.rglob("*.png"))) == 36


def test_a_server_path_is_neither_offered_to_nor_taken_from_others(browser, shapes):
    assert 'name="path"' in browser("admin").get("/datasets/").text
    assert 'name="path"' not in browser().get("/datasets/").text
    assert browser().post("/datasets/", {"path": str(shapes)}).status_code == 403


def test_an_upload_is_refused_from_its_headers_before_it_is_read(browser, api, upload):
    claimed = {"CONTENT_LENGTH": str(limits.MAX_ARCHIVE_BYTES + 64 * 1024 + 1)}
    on_page = browser().post("/datasets/", {"file": upload()}, **claimed)
    assert on_page.status_code == 413 and "200,000,000,000 bytes" in on_page.text
    assert "200,000,000,000 bytes" in api().post("/api/datasets/", {"file": upload()}, **claimed).json()["file"][0]
    assert not Dataset.objects.exists()


def test_an_upload_still_needs_its_csrf_token(people, upload):
    client = Client(enforce_csrf_checks=True)
    client.force_login(people["owner"])
    assert client.post("/datasets/", {"file": upload()}).status_code == 403
