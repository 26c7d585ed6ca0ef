"""Several machines with no shared folder, on a real Postgres, broker and S3 server."""

import shutil
from pathlib import Path

import pytest

from benchmarks import faults
from tests.support.cluster import Cluster, why_no_namespaces
from tests.support.images import write_class_folders
from tests.support.server import Server, wait_for

REPOSITORY = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(bool(reason := why_no_namespaces()), reason=reason)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, programs, weed):
    with Cluster(tmp_path_factory.mktemp("cluster"), programs, weed).running() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def images(cluster):
    return write_class_folders(cluster.folder / "shapes", per_class=80)


def test_a_search_ends_with_exactly_its_trials_whatever_goes_wrong(cluster, images):
    run = faults.Run(cluster.server, images, cluster)
    for fault in (
        *(faults.late_result, faults.disk_full, faults.messages_twice, faults.broker_wiped),
        *(faults.diverges, faults.always_fails, faults.out_of_memory, faults.agent_killed, faults.postgres_restarted),
    ):
        fault(run)
    run.end()
    trainers = {worker for (worker,) in cluster.server.sql("SELECT worker FROM jobs_job WHERE kind = 'train'")}
    assert trainers == {f"trainer-1@{worker.joined_as}" for worker in cluster.workers} and len(trainers) == 2
    assert cluster.server.sql("SELECT DISTINCT host_id FROM jobs_job WHERE kind = 'measure'") == [(cluster.host["id"],)]
    assert not any((worker.disk / "server").exists() for worker in cluster.workers)
    assert not any((cluster.server.home / "files").iterdir())


def test_cancelling_frees_the_trainer(cluster, images):
    assert faults.cancel(faults.Run(cluster.server, images, cluster, seed=2)) < 30  # benchmarks/faults.py times it


def test_a_machine_that_does_not_belong_is_told_why(cluster, tmp_path):
    def refusal(*command, **changes):
        result = Server(tmp_path / "home", **cluster.services.environment | changes).run(*command)
        assert result.returncode == 1 and "Traceback" not in result.stderr
        return result.stderr

    shutil.copytree(REPOSITORY / "webapp", tmp_path / "webapp", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "webapp" / "patch.py").write_text("CHANGED = True")
    assert "Install the same code on both" in refusal("worker", PYTHONPATH=str(tmp_path))
    assert "Give both the same STORAGE_URL" in refusal("worker", STORAGE_URL="")
    assert "needs the server's BROKER_URL" in refusal("worker", BROKER_URL="")
    assert "Another server is running" in refusal("up", "--port", "0")


def test_workers_leave_when_the_server_is_upgraded(cluster):
    cluster.server.sql("UPDATE jobs_deployment SET code = 'newer'")
    wait_for(lambda: all(worker.process.poll() == 1 for worker in cluster.workers))
    assert cluster.server.sql("SELECT name FROM jobs_worker WHERE queue = 'train'") == [] and cluster.server.healthy()
