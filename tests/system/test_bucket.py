"""Both stores keep one contract, the bucket on a real S3 server."""

import errno
import os

import pytest

from search_engine.errors import InputError
from search_engine.store import FolderStore, StoreUnavailable
from tests.support.services import Services
from webapp.bucket import BucketStore


@pytest.fixture(scope="module")
def services(tmp_path_factory, weed):
    with Services(tmp_path_factory.mktemp("services")) as services:
        services.start_storage(weed)
        yield services


@pytest.fixture
def machine(services, tmp_path, monkeypatch):
    """Makes stores on one new prefix, each with its own cache."""
    for name, value in services.environment.items():
        monkeypatch.setenv(name, value)
    return lambda name, limit=1e9: BucketStore(f"s3://archscout/{tmp_path.name}", tmp_path / name, limit)


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    return FolderStore(tmp_path) if request.param == "folder" else request.getfixturevalue("machine")("one")


def put(store, name, content=b"content"):
    with store.writing(name) as path:
        path.write_bytes(content)


def test_deleting_a_folder_spares_those_that_begin_like_it(store):
    for name in ("jobs/1/1/a b+é.txt", "jobs/1/checkpoint", "jobs/10/1/weights", "jobs1"):
        put(store, name)
    assert store.path("jobs/1/1/a b+é.txt").read_bytes() == b"content" and store.exists("jobs/1")
    store.delete("jobs/1"), store.delete("missing")
    assert list(store.names("jobs")) == ["jobs/10/1/weights"] and not store.exists("jobs/1")
    assert sorted(store.names()) == ["jobs/10/1/weights", "jobs1"]
    with pytest.raises(FileNotFoundError):
        store.path("jobs/1/checkpoint").read_bytes()


@pytest.mark.parametrize(
    ("error", "seen_as"), [(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), StoreUnavailable), (KeyError(), KeyError)]
)
def test_a_write_that_fails_leaves_the_file_as_it_was(store, error, seen_as):
    put(store, "file")
    with pytest.raises(seen_as), store.writing("file") as path:
        path.write_bytes(b"half")
        raise error
    assert store.path("file").read_bytes() == b"content" and list(store.names()) == ["file"]


def test_a_copy_is_fetched_once_until_another_machine_replaces_the_file(machine):
    one, other = machine("one"), machine("other")
    put(one, "checkpoint", b"first")
    assert other.path("checkpoint").stat().st_ino == other.path("checkpoint").stat().st_ino
    put(one, "checkpoint", b"later")
    assert other.path("checkpoint").read_bytes() == b"later"


def test_a_file_that_goes_before_it_is_fetched_is_missing_and_no_fault_of_the_bucket(machine, monkeypatch):
    one, other = machine("one"), machine("other")
    put(one, "checkpoint")
    monkeypatch.setattr(other, "_evict", lambda: one.delete("checkpoint"))
    with pytest.raises(FileNotFoundError):
        other.path("checkpoint")


def test_the_cache_keeps_to_its_limit_and_keeps_a_larger_dataset_that_is_in_use(machine):
    store = machine("one", limit=300)
    put(store, "dataset", bytes(5000))
    dataset = store.path("dataset")
    for number in range(8):
        for copy in dataset.parent.iterdir():  # time passes
            os.utime(copy, (0, copy.stat().st_mtime - 100))
        assert dataset.exists() and store.path("dataset") == dataset
        put(store, f"weights{number}", bytes(100))
    assert sum(copy.stat().st_size for copy in dataset.parent.iterdir()) == 5400
    assert store.path("weights0").read_bytes() == bytes(100)


def test_a_wrong_key_or_address_is_named(machine, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StoreUnavailable, match=r"s3://archscout/.* cannot be used"):
        machine("one").exists("file")
    for url in ("https://bucket", "s3://key:secret@bucket", "bucket"):
        with pytest.raises(InputError, match="must look like s3://"):
            BucketStore(url, tmp_path, 0)
