"""Faults injected into running searches: python -m benchmarks.faults [FAULT...]

Each gets a search of its own, on a server with two workers and an agent in network namespaces, so it needs root.
"""

import argparse
import json
import resource
import signal
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import redis
from celery import Celery

from tests.support.cluster import Cluster, ip
from tests.support.images import write_class_folders
from tests.support.server import is_alive, part_of, wait_for
from tests.support.services import install_weed
from webapp.home import POSTGRES_PORT, Home
from webapp.launcher.binaries import find_program

_STAGE = {"stride": 2, "blocks": ["conv", "separable"], "kernels": [3, 5], "widths": [8, 12, 16], "layers": [1, 2]}
SETTINGS = {
    "space": {"name": "small", "resolutions": [[16, 16]], "stem": {"width": 8}, "stages": [_STAGE] * 3},
    **{"strategy": "random", "reward": {"target": 100}, "finalists": 2, "trial_epochs": 6, "final_epochs": 7},
}
_FIRST_TRAINING = "kind = 'train' AND payload->>'parent' IS NULL"
_TRIALS_BEGUN = "SELECT count(*) FROM searches_candidate WHERE search_id = %s AND saved->>'trial_number' IS NOT NULL"


class Run:
    """A search that goes on for as long as faults are injected, and is then given its number of trials."""

    def __init__(self, server, images, cluster=None, seed=0):
        self.server, self.cluster, self.failures = server, cluster, []
        where = {"dataset": server.api("datasets/", {"path": str(images)})["id"], "seed": seed}
        where |= {"host": cluster.host["id"]} if cluster else {}
        self.id = server.api("searches/", {**SETTINGS, **where, "trials": 1000})["id"]
        self.goes_on()

    def value(self, query, *values):
        """None while Postgres is down."""
        with suppress(psycopg.OperationalError):
            return next(iter(self.server.sql(query, *values) or ()), [None])[0]

    def goes_on(self):
        """Waits until a trial that has not yet begun has ended."""
        begun = wait_for(lambda: self.value(f"SELECT ({_TRIALS_BEGUN}) + 1", self.id))
        ended = f"{_TRIALS_BEGUN} AND (saved->>'trial_number')::int >= %s AND saved->>'trial' IS NOT NULL"
        wait_for(lambda: self.value(ended, self.id, begun))

    def machine_of(self, worker):
        return next(machine for machine in self.cluster.workers if worker.endswith(machine.joined_as))

    def process_of(self, worker):
        return part_of(self.machine_of(worker).process if self.cluster else self.server.process, worker.split("@")[0])

    @contextmanager
    def frozen_training(self):
        """A job's id and its trainer's name. The trainer stands still in that job until the block ends."""
        running = f"SELECT id, worker FROM jobs_job WHERE status = 'running' AND {_FIRST_TRAINING} AND search_id = %s"

        def catch():
            for job, worker in self.server.sql(f"{running} ORDER BY id DESC", self.id):
                if trainer := self.process_of(worker):
                    trainer.suspend()
                    if (job, worker) in self.server.sql(f"{running} FOR UPDATE SKIP LOCKED", self.id):
                        return job, worker, trainer
                    trainer.resume()
            return None

        job, worker, trainer = wait_for(catch, pause=0.1)
        try:
            yield job, worker
        finally:
            with suppress(psutil.NoSuchProcess):
                trainer.resume()

    def result_of(self, job):
        return wait_for(lambda: self.value("SELECT result FROM jobs_job WHERE id = %s", job))

    def is_done_again(self, job):
        assert self.result_of(job)["kind"] == "train"
        assert self.value("SELECT attempt FROM jobs_job WHERE id = %s", job) > 1

    def change(self, job, **changes):
        """Starts a training again, with other settings. `a__b` is the payload's `a.b`."""
        payload = "payload"
        for path in changes:
            payload = f"jsonb_set({payload}, '{{{path.replace('__', ',')}}}', %s)"
        update = f"UPDATE jobs_job SET status = 'queued', payload = {payload} WHERE id = %s"
        self.server.sql(update, *map(json.dumps, changes.values()), job)

    def fails(self, job, cause):
        self.failures.append(reason := self.result_of(job).get("reason", ""))
        assert cause in reason, reason

    def give_up_on(self, worker):
        """Spares the wait for a silent worker's 20 seconds."""
        silent = "UPDATE jobs_job SET touched_at = now() - interval '1 min' WHERE worker = %s AND status = 'running'"
        self.server.sql(silent, worker)

    def end(self):
        """Gives the number of trials, having checked that each was done once and still has its weights."""
        self.server.api(f"searches/{self.id}/stop/", {})
        trials = self.value(_TRIALS_BEGUN, self.id) + 2
        limit = "UPDATE searches_search SET settings = jsonb_set(settings, '{trials}', %s) WHERE id = %s"
        self.server.sql(limit, str(trials), self.id)
        self.server.api(f"searches/{self.id}/resume/", {})
        ended = self.server.ended(self.id)
        rows = self.server.api(f"searches/{self.id}/trials/?page_size=1000")["results"]
        assert (ended["status"], ended["trials_done"]) == ("done", trials), ended
        assert [row["trial_number"] for row in rows] == list(range(1, trials + 1))
        assert sorted(row["error"] for row in rows if row["error"] or not row["trial"]) == sorted(self.failures)
        done = f"SELECT count(*) FROM jobs_job WHERE search_id = %s AND status = 'done' AND {_FIRST_TRAINING}"
        assert self.value(done, self.id) == trials
        for row in (row for row in rows if row["trial"]):
            assert self.server.fetch(f"searches/{self.id}/models/{row['number']}/weights/")
        assert self.server.fetch(f"searches/{self.id}/models/{ended['recommended']['number']}/bundle/")
        return trials


def _kill_part(server, word):
    (part := server.part(word)).kill()
    wait_for(lambda: server.part(word) not in (None, part) and server.healthy())


def _restart_service(run, name, how, down_s=0):
    if not run.cluster:
        return _kill_part(run.server, name)
    services = run.cluster.services
    services.process(name).send_signal(how)
    services.process(name).wait()
    time.sleep(down_s)
    return wait_for(lambda: services.restart_dead() or (is_alive(services.process(name)) and run.server.healthy()))


def _broker_url(run):
    return run.server.environment.get("BROKER_URL") or f"redis+socket://{Home(run.server.home).broker_socket}"


def trainer_killed(run):
    with run.frozen_training() as (job, worker):
        run.process_of(worker).kill()
    run.is_done_again(job)


def worker_killed(run):
    with run.frozen_training() as (job, worker):
        machine, trainer = run.machine_of(worker), run.process_of(worker)
        machine.process.kill()
        wait_for(lambda: not is_alive(trainer))
    machine.stop()
    machine.start().wait_to_join()
    run.is_done_again(job)


def control_killed(run):
    _kill_part(run.server, "control")


def agent_killed(run):
    timing = "SELECT 1 FROM jobs_job WHERE status = 'running' AND kind = 'measure'"
    wait_for(lambda: run.value(timing), pause=0.02)
    if not run.cluster:
        return _kill_part(run.server, "agent")
    run.cluster.agent.process.kill()
    run.cluster.agent.stop()
    return run.cluster.agent.start()


def web_killed(run):
    _kill_part(run.server, "web")


def broker_wiped(run):
    """A job is left waiting, with no message for it."""
    broker = redis.from_url(_broker_url(run).replace("redis+socket", "unix"))
    with run.frozen_training() as (job, _):
        run.change(job)
        broker.flushall()
    run.is_done_again(job)


def broker_killed(run):
    _restart_service(run, "valkey", signal.SIGKILL)


def postgres_restarted(run):
    with run.frozen_training():
        _restart_service(run, "postgres", signal.SIGQUIT)


def postgres_down_for_long(run):
    """For longer than a worker may be silent, which is held against none of them."""
    with run.frozen_training() as (job, _):
        _restart_service(run, "postgres", signal.SIGQUIT, down_s=25)
    assert run.result_of(job)["kind"] == "train"
    assert run.value("SELECT deaths FROM jobs_job WHERE id = %s", job) == 0


def messages_twice(run):
    """Of the jobs that are done, of one that is running, and of the search."""
    with run.frozen_training() as (job, _), Celery(broker=_broker_url(run), set_as_current=False) as app:
        for (other,) in run.server.sql("SELECT id FROM jobs_job ORDER BY id DESC LIMIT 8"):
            app.send_task("run_job", [other], queue="train")
            app.send_task("advance", [run.id], queue="control")
        app.send_task("run_job", [job], queue="train")
    run.result_of(job)
    assert run.value("SELECT attempt FROM jobs_job WHERE id = %s", job) == 1


def late_result(run):
    """The worker cannot reach Postgres, so it trains on and stores its weights, unaware that it has been replaced."""
    with run.frozen_training() as (job, worker):
        machine = run.machine_of(worker)
        ip(f"-n {machine.name} rule add ipproto tcp dport {POSTGRES_PORT} blackhole")
    run.give_up_on(worker)
    run.is_done_again(job)
    counted = run.result_of(job)
    ip(f"-n {machine.name} rule delete ipproto tcp dport {POSTGRES_PORT} blackhole")
    wait_for(lambda: run.value("SELECT 1 FROM jobs_job WHERE id > %s AND worker = %s", job, worker))
    assert run.result_of(job) == counted and counted["weights"].startswith(f"jobs/{job}/2/")


def cable_pulled(run):
    with run.frozen_training() as (job, worker):
        ip(f"link set {run.machine_of(worker).name} down")
    run.is_done_again(job)
    ip(f"link set {run.machine_of(worker).name} up")
    wait_for(lambda: run.value("SELECT 1 FROM jobs_job WHERE id > %s AND worker = %s", job, worker), 180)


def disk_full(run):
    """A worker's; or on one machine, the one that has Postgres too."""
    with run.frozen_training() as (job, worker):
        filler = (run.machine_of(worker).disk if run.cluster else run.server.home) / "filler"
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
    full = "SELECT count(*) FROM jobs_worker WHERE trouble LIKE '%%is full.' AND name = %s"
    wait_for(lambda: run.value(full, worker) != 0)  # or else Postgres is down
    filler.unlink()
    assert run.result_of(job)["kind"] == "train"


def storage_down(run):
    with run.frozen_training() as (job, _):
        run.cluster.services.process("storage").kill()
    wait_for(lambda: run.value("SELECT 1 FROM jobs_worker WHERE trouble LIKE 's3:%%'"))
    run.cluster.services.restart_dead()
    assert run.result_of(job)["kind"] == "train"


def out_of_memory(run):
    with run.frozen_training() as (job, _):
        for (worker,) in run.server.sql("SELECT DISTINCT worker FROM jobs_job WHERE kind = 'train'"):
            with suppress(StopIteration):  # that worker is gone
                trainer = run.process_of(worker)
                trainer.rlimit(resource.RLIMIT_AS, (trainer.memory_info().vms + (1 << 30), resource.RLIM_INFINITY))
        run.change(job, architecture__resolution=[1024, 1024], architecture__stem__width=4096)
    run.fails(job, "memory")


def killed_for_memory(run):
    """As the kernel would, wherever the job is tried."""
    with run.frozen_training() as (job, _):
        run.change(job, epochs=5000)
    second_try = "SELECT worker FROM jobs_job WHERE id = %s AND status = 'running' AND deaths = %s"
    for deaths in range(3):
        run.process_of(wait_for(lambda deaths=deaths: run.value(second_try, job, deaths))).kill()
    run.fails(job, "process died")


def diverges(run):
    with run.frozen_training() as (job, _):
        run.change(job, recipe__optimizer="sgd", recipe__learning_rate=10, recipe__weight_decay=1, epochs=50)
    run.fails(job, "diverged")


def always_fails(run):
    with run.frozen_training() as (job, _):
        run.change(job, data__key="missing")
    run.fails(job, "missing")


FAULTS = (
    *(trainer_killed, worker_killed, control_killed, agent_killed, web_killed, broker_wiped, broker_killed),
    *(postgres_restarted, postgres_down_for_long, messages_twice, late_result, cable_pulled, disk_full, storage_down),
    *(out_of_memory, killed_for_memory, diverges, always_fails),
)


def cancel(run):
    """Seconds from cancelling a search in mid-training until its trainer is idle."""
    with run.frozen_training() as (job, _):
        run.change(job, epochs=5000)
    under_way = "SELECT worker FROM jobs_job WHERE id = %s AND status = 'running' AND attempt = 2"
    trainer = run.process_of(wait_for(lambda: run.value(under_way, job)))
    asked = time.monotonic()
    run.server.api(f"searches/{run.id}/cancel/", {})
    wait_for(lambda: trainer.cpu_percent(0.25) < 10, pause=0)
    return time.monotonic() - asked


def main():
    by_name = {fault.__name__: fault for fault in FAULTS}
    parser = argparse.ArgumentParser(description=__doc__, epilog=" ".join(by_name))
    parser.add_argument("faults", nargs="*", default=by_name)
    faults = [by_name[name] for name in parser.parse_args().faults]
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the namespaces are removed
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        programs, weed = find_program(Home(folder), "postgres").parent, install_weed(folder)
        images = write_class_folders(folder / "cluster" / "shapes", per_class=80)
        with Cluster(folder / "cluster", programs, weed).running() as cluster:
            for seed, fault in enumerate(faults):
                run, started = Run(cluster.server, images, cluster, 2 * seed), time.monotonic()
                fault(run)
                run.goes_on()
                took_s = time.monotonic() - started
                print(f"{fault.__name__}: over in {took_s:.0f} s; {run.end()} trials, {len(run.failures)} failed")
            print(f"cancelled: idle after {cancel(Run(cluster.server, images, cluster, 1001)):.1f} s")


if __name__ == "__main__":
    main()
