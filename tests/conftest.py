import atexit
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from search_engine.datasets.importing import import_dataset
from search_engine.store import FolderStore
from tests.support.images import write_class_folders
from tests.support.services import install_weed
from webapp.home import Home
from webapp.launcher.binaries import find_program
from webapp.launcher.schema import setup_django

REPOSITORY = Path(__file__).parent.parent

# Django gets a home of its own, never the developer's, before any test module imports a model.
for name in ("DATABASE_URL", "BROKER_URL", "STORAGE_URL", "ARCHSCOUT_URL"):
    os.environ.pop(name, None)
os.environ["ARCHSCOUT_HOME"] = tempfile.mkdtemp(prefix="archscout tests ")
atexit.register(shutil.rmtree, os.environ["ARCHSCOUT_HOME"], ignore_errors=True)
setup_django()


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("ARCHSCOUT_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public test data is not in {folder}; set ARCHSCOUT_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def programs():
    """The folder of Postgres and Valkey, installed once for all tests."""
    return find_program(Home.current(), "postgres").parent


@pytest.fixture(scope="session")
def weed(tmp_path_factory):
    """The program of SeaweedFS, an S3 server."""
    return install_weed(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "store")


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """Class folders that a small network learns within seconds."""
    return write_class_folders(tmp_path_factory.mktemp("data") / "shapes", per_class=80)


@pytest.fixture
def shapes_info(shapes, store):
    return import_dataset(shapes, store)
