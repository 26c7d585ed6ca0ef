"""How busy one search keeps many workers whose trainings are simulated: python -m benchmarks.many_workers

Postgres, the broker, the workers' queueing, the strategy and the timing of every network are real.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from tests.support.server import Server, wait_for
from webapp.home import Home
from webapp.launcher.parts import celery_part
from webapp.launcher.supervisor import Supervisor


def measure(folder: Path, workers: int, trials: int, strategy: str) -> None:
    log = folder / "trainings"
    with Server(folder, ARCHSCOUT_TRAINERS="0") as server:
        settings = {"ARCHSCOUT_HOME": str(folder), "TRAININGS_LOG": str(log), "PYTHONPATH": str(Path.cwd())}
        supervisor = Supervisor(Home(folder), "simulated")
        try:
            for number in range(workers):
                supervisor.start(celery_part("train", f"t{number}", "here", "benchmarks.simulated_trainer", **settings))
            wait_for(lambda: server.sql("SELECT count(*) FROM jobs_worker WHERE queue = 'train'") == [(workers,)], 600)
            wait_for(lambda: server.api("datasets/1/")["status"] == "ready")
            before = sum(server.part("control").cpu_times()[:2])
            server.api("searches/", {"trials": trials, "trial_epochs": 1, "strategy": strategy})
            ended = "SELECT trials_done >= %s OR status <> 'running' FROM searches_search"
            wait_for(lambda: server.sql(ended, trials) == [(True,)], 3600, pause=2)
            control_s = sum(server.part("control").cpu_times()[:2]) - before
            ((timings,),) = server.sql("SELECT count(*) FROM jobs_job WHERE kind = 'measure'")
        finally:
            supervisor.stop()
    lines = [line.split() for line in log.read_text().splitlines()]
    began, ended = np.array([line[:2] for line in lines if line[2] == "True"], float).T

    def busy(since: float, until: float) -> float:
        return (ended.clip(since, until) - began.clip(since, until)).sum() / (workers * (until - since))

    print(f"{len(began)} trials and {timings} timings; the control worker used {control_s / len(began):.2f} s a trial")
    print(f"busy from the first trial's start to the last one's start: {busy(began.min(), began.max()):.1%}")
    print(f"and from the first trial's end: {busy(ended.min(), began.max()):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--strategy", default="auto")
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch).resolve(), **vars(parser.parse_args()))
