"""`archscout up` under crashes, and as different users."""

import io
import os
import shutil
import signal
import socket
import subprocess
import zipfile

import pytest

from benchmarks import faults
from tests.support.server import ARCHSCOUT, Server, is_alive, wait_for


@pytest.fixture
def server(tmp_path, programs):
    with Server(tmp_path / "home", ARCHSCOUT_BINARIES=str(programs)) as server:
        yield server


def begin(server, shapes, **settings):
    dataset = server.api("datasets/", {"path": str(shapes)})
    return server.api("searches/", {"dataset": dataset["id"], "trial_epochs": 5, "final_epochs": 6, **settings})["id"]


def finished_trials(server, search):
    rows = server.api(f"searches/{search}/trials/")["results"]
    return {row["number"]: (row["trial"], row["finished_s"]) for row in rows if row["trial"]}


def trainings_run(server):
    count = "print(Job.objects.filter(kind='train', status='done').count())"
    return int(server.run("manage", "shell", "-v", "0", "-c", count).stdout)


def test_a_search_survives_sigkill_with_no_trial_lost_or_repeated(server, shapes):
    search = begin(server, shapes, trials=10, finalists=2)
    wait_for(lambda: len(finished_trials(server, search)) >= 3)
    before = finished_trials(server, search)
    orphans = server.stop(signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, orphans)), 20)
    assert len(before) < 10
    ended, after = server.start().ended(search), finished_trials(server, search)
    assert ended["status"] == "done" and len(after) == 10 and before.items() <= after.items()
    assert trainings_run(server) == 12
    bundle = server.fetch(f"searches/{search}/models/{ended['recommended']['number']}/bundle/")
    assert {"model.onnx", "model.json"} <= set(zipfile.ZipFile(io.BytesIO(bundle)).namelist())


@pytest.fixture
def small_disk(tmp_path):
    """Whether the home is on a disk of its own, which only root can make."""
    (home := tmp_path / "home").mkdir()
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "disk", home]).returncode == 0
    yield mounted
    if mounted:
        subprocess.run(["umount", "--lazy", home], check=True)


def test_every_part_is_restarted_and_the_search_goes_on(small_disk, server, shapes):
    run = faults.Run(server, shapes)
    for fault in (
        *(faults.trainer_killed, faults.control_killed, faults.agent_killed, faults.broker_killed),
        *(faults.postgres_restarted, faults.web_killed, *[faults.disk_full] * small_disk),
    ):
        fault(run)
    run.end()


def test_a_second_server_is_told_of_the_first_and_commands_share_its_database(server):
    second = server.run("up", "--port", "0")
    assert second.returncode == 1 and f"already running at {server.url}" in second.stderr
    assert server.api("searches/")["count"] == 0
    assert "no user 'nobody'" in server.run("token", "nobody").stderr
    assert [c.laddr.ip for p in server.process.children() for c in p.net_connections() if c.status == "LISTEN"] == [
        "127.0.0.1"
    ]
    assert server.stop(signal.SIGINT) == [] and server.process.returncode == 0
    assert server.run("manage", "shell", "-v", "0", "-c", "print(User.objects.get())").stdout == "admin\n"


def test_a_port_in_use_is_named(tmp_path, programs):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = Server(tmp_path, ARCHSCOUT_BINARIES=str(programs)).run("up", "--port", port)
    assert result.returncode == 1 and f"port {port}" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_without_user_namespaces_opens_up_no_folder(tmp_path, programs):
    (private := tmp_path / "private").mkdir(0o700)
    (tools := tmp_path / "tools").mkdir()
    (tools / "unshare").symlink_to(shutil.which("false"))
    with Server(private / "home", ARCHSCOUT_BINARIES=str(programs), PATH=f"{tools}:{os.environ['PATH']}") as server:
        assert server.part("postgres").uids().effective == 65534 and server.healthy()
        orphans = server.stop(signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, orphans)), 20)
    assert [folder.stat().st_mode & 0o777 for folder in (private, private / "home")] == [0o700, 0o700]


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_an_ordinary_user(tmp_path, programs):
    as_nobody = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]
    if os.system(" ".join([*as_nobody, "true"])):
        pytest.skip("user namespaces are forbidden here")
    with Server(tmp_path / "home", [*as_nobody, ARCHSCOUT], ARCHSCOUT_BINARIES=str(programs)) as server:
        assert server.healthy()
