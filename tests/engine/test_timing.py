import subprocess
import sys
import threading
import time

import pytest

from search_engine.agent.quiet import quiet_machine, working
from search_engine.agent.runtimes import UnusableModel
from search_engine.agent.timing import MAX_SAMPLES, sample_latency, time_model
from search_engine.architecture.presets import PRESETS
from search_engine.export.files import model_file
from search_engine.latency.spec import Measured, Target


def test_warm_up_runs_are_not_among_the_samples():
    pauses = iter([0.2])
    samples = sample_latency(lambda: time.sleep(next(pauses, 0.001)))
    assert 9 <= len(samples) <= MAX_SAMPLES and min(samples) >= 1 and max(samples) < 200


def test_more_work_measures_slower():
    model = model_file(PRESETS["mobilenet-v3-small"].replace(resolution=(64, 64)))
    one, many = (Measured(**time_model(model, Target(batch=batch).plain())) for batch in (1, 32))
    assert one.latency_ms <= one.p95_ms and many.latency_ms > 3 * one.latency_ms


def test_a_file_that_is_no_model_is_refused():
    with pytest.raises(UnusableModel, match="cannot run this model"):
        time_model(b"text", Target().plain())


def test_no_step_runs_while_the_machine_is_quiet_and_busy_trainers_cannot_keep_the_timer_out():
    steps, stop = [], threading.Event()

    def train():
        while not stop.is_set():
            with working():
                time.sleep(0.01)
                steps.append(1)

    trainers = [threading.Thread(target=train) for _ in range(4)]
    for trainer in trainers:
        trainer.start()
    time.sleep(0.1)
    with quiet_machine():
        before = len(steps)
        time.sleep(0.1)
        during = len(steps) - before
    time.sleep(0.1)
    stop.set()
    for trainer in trainers:
        trainer.join()
    assert during == 0 and 0 < before < len(steps)


def test_a_killed_timer_frees_the_machine():
    hold = "from search_engine.agent.quiet import *\nwith quiet_machine(): print(flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", hold], stdout=subprocess.PIPE) as timer:
        timer.stdout.readline()
        timer.kill()
    with working():
        assert timer.returncode == -9
