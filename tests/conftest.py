import os
import shutil
import tempfile
from pathlib import Path

import pytest

from search_engine.datasets.importing import import_dataset
from search_engine.store import FolderStore
from tests.support.images import write_class_folders

REPOSITORY = Path(__file__).parent.parent


def pytest_configure(config):
    """Django gets a home of its own, and never the developer's database."""
    from webapp.launcher.schema import setup_django

    home = tempfile.mkdtemp(prefix="archscout tests ")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    os.environ["ARCHSCOUT_HOME"] = home
    for name in ("DATABASE_URL", "BROKER_URL", "ARCHSCOUT_URL"):
        os.environ.pop(name, None)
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
    from webapp.home import Home
    from webapp.launcher.binaries import find_program

    return find_program(Home.current(), "postgres").parent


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
