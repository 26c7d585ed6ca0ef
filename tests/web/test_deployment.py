"""A server runs only on a database and files that belong together."""

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from search_engine.errors import InputError
from search_engine.store import FolderStore
from webapp.jobs import deployment
from webapp.jobs.models import Deployment, Job
from webapp.launcher.schema import migrate


@pytest.fixture(autouse=True)
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setattr(deployment, "get_store", lambda: FolderStore(tmp_path))


def test_the_files_of_another_database_are_refused():
    deployment.lead()
    deployment.lead()
    Deployment.objects.all().delete()
    with pytest.raises(InputError, match="belong to another database"):
        deployment.lead()


def test_another_databases_files_from_before_stores_were_marked_are_refused():
    def put(job_id):
        with deployment.get_store().writing(f"jobs/{job_id}/1/weights") as path:
            path.touch()

    own = Job.objects.create(kind="train", payload={}).pk
    Job.objects.all().delete()
    put(own), put(own + 1)
    with pytest.raises(InputError, match="belong to another database"):
        deployment.lead()
    deployment.get_store().delete(f"jobs/{own + 1}")
    deployment.lead()


def test_a_store_without_the_databases_files_is_refused(dataset):
    with pytest.raises(InputError, match="files are not in"):
        deployment.lead()


def test_a_database_from_a_later_version_is_refused(monkeypatch):
    monkeypatch.setattr("webapp.launcher.schema.setup_django", lambda: None)
    MigrationRecorder(connection).record_applied("jobs", "9999_later")
    with pytest.raises(InputError, match=r"newer Archscout, which has jobs\.9999_later"):
        migrate()
