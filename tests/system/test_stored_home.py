"""What a release stored still opens, and survives a backup. tests/stored/make.py made the archive."""

import csv
import hashlib
import json
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.server import Server
from webapp.home import Home
from webapp.launcher import binaries
from webapp.launcher.services import running_services

ARCHIVE = Path(__file__).parents[1] / "stored" / "ffe91aa.tar.xz"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


@pytest.fixture(scope="module")
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


@pytest.fixture(scope="module")
def server_at(programs, expected):
    def make(home, trainers="1"):
        server = Server(home, ARCHSCOUT_BINARIES=str(programs), ARCHSCOUT_TRAINERS=trainers)
        server._token = expected["token"]
        return server

    return make


@pytest.fixture(scope="module")
def old_server(stored, programs, server_at):
    home = Home(stored / "home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARCHSCOUT_BINARIES", str(programs))
        with running_services(home, broker=False):
            load = [programs / "psql", "-v", "ON_ERROR_STOP=1", "-f", stored / "database.sql", home.database_url]
            subprocess.run(load, check=True, capture_output=True)
    shutil.copytree(stored / "files", home.path / "files")
    with server_at(home.path, trainers="0") as server:
        yield server


@pytest.fixture(scope="module")
def backup(old_server, stored):
    old_server.sql("INSERT INTO django_session VALUES ('a-session-key', '', now())")
    result = old_server.run("backup", stored / "backup.zip")
    assert result.returncode == 0, result.stderr
    return stored / "backup.zip"


def known_part(now, then):
    """Of today's answer, what the release gave too."""
    if isinstance(then, dict):
        return {key: known_part(now[key], value) for key, value in then.items()}
    if isinstance(then, list):
        return [known_part(*pair) for pair in zip(now, then, strict=True)]
    return now


def assert_is_whole(server, expected):
    for path, answer in expected["answers"].items():
        assert known_part(server.api(path), answer) == answer, path
    for path, checksum in expected["files"].items():
        assert hashlib.sha256(server.fetch(path)).hexdigest() == checksum, path
    training = expected["answers"][expected["model"]]["trainings"][0]["id"]
    assert server.fetch(f"{expected['model']}weights/?training={training}")
    assert b"Trial" in server.fetch("searches/1/report/")


def test_a_home_opens_whole(old_server, expected):
    assert old_server.run("manage", "shell", "-c", "from webapp.jobs.leftovers import tidy; tidy()").returncode == 0
    assert_is_whole(old_server, expected)


def test_a_backup_opens_whole_elsewhere_and_its_stopped_search_goes_on(backup, tmp_path, server_at, expected):
    server = server_at(tmp_path / "home")
    content = bytearray(backup.read_bytes())
    content[content.rindex(b"files/jobs", 0, zipfile.ZipFile(backup).start_dir) + 200] ^= 1
    (tmp_path / "damaged.zip").write_bytes(content)
    assert "is damaged, and nothing was restored" in server.run("restore", tmp_path / "damaged.zip").stderr
    assert (result := server.run("restore", backup)).returncode == 0, result.stderr
    with server:
        assert_is_whole(server, expected)
        assert (server.home / "files/deployment").read_text() != (backup.parent / "home/files/deployment").read_text()
        assert not server.sql("SELECT * FROM django_session")
        server.api("searches/2/resume/", {})
        ended = server.ended(2)
        assert (ended["status"], ended["trials_done"]) == ("done", 4)
        assert not any(row["error"] for row in server.api("searches/2/trials/")["results"])


def test_neither_command_replaces_what_is_not_its_own(old_server, backup, stored):
    assert "is not a backup" in old_server.run("backup", stored / "search.json").stderr
    assert "nothing is replaced" in old_server.run("restore", backup).stderr
    assert backup.stat().st_mode & 0o077 == 0


def test_an_interrupted_folder_goes_on_and_keeps_only_its_bundles(stored, tmp_path):
    command, folder = Server(tmp_path, ARCHSCOUT_TRAINERS="1"), stored / "folder"
    predicted = command.run("predict", stored / "files/jobs/25/1/bundle.zip", stored / "shapes/down/0.png").stdout
    (row,) = csv.DictReader(predicted.splitlines())
    assert (row["label"], float(row["score"])) == ("down", pytest.approx(0.4217, abs=1e-3))  # as the release said
    result = command.run("search", stored / "search.json", "--data", stored / "shapes", "--out", folder)
    assert result.returncode == 0, result.stderr
    assert len([row for row in csv.DictReader((folder / "trials.csv").open()) if row["val_accuracy"]]) == 4
    assert [path.name for path in (folder / "work" / "jobs").rglob("*") if path.is_file()] == ["bundle.zip"]


def test_postgres_keeps_the_major_version_that_its_data_was_made_with(tmp_path, monkeypatch):
    home = Home(tmp_path)
    monkeypatch.delenv("ARCHSCOUT_BINARIES", raising=False)
    for newest in ("17", binaries.POSTGRES_MAJOR):
        monkeypatch.setattr(binaries, "POSTGRES_MAJOR", newest)
        with running_services(home, broker=False):
            assert Server(home.path).sql("SHOW server_version")[0][0].startswith("17.")
