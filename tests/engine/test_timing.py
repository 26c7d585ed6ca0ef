import io
import math
import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import chain, repeat
from unittest.mock import Mock
from urllib.response import addinfourl

import pytest

from search_engine.agent import client, conditions, onnx_runtime, timing
from search_engine.agent.quiet import quiet_machine, working
from search_engine.agent.runtimes import UnusableModel, load
from search_engine.agent.timer import Timer
from search_engine.agent.timing import time_model
from search_engine.architecture.presets import PRESETS
from search_engine.errors import InputError
from search_engine.export.files import model_file
from search_engine.latency.predictor import at_one_speed
from search_engine.latency.spec import Measured, Target

SMALL = PRESETS["mobilenet-v3-small"].replace(resolution=(64, 64))


class Clock:
    """Stands in for `time`, so that a test says exactly how the machine behaves."""

    def __init__(self):
        self.now = self.on_core = 0.0

    def perf_counter(self):
        return self.now

    def process_time(self):
        return self.on_core

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def timed(monkeypatch):
    def measure(runs_ms, slowdowns=(), lately=1, waits_ms=(), **options):
        clock, runs_ms = Clock(), iter(runs_ms)
        slowdowns, waits_ms = chain(slowdowns, repeat(1)), chain(waits_ms, repeat(0))

        def run():
            taken_s = next(runs_ms) / 1000
            clock.on_core += taken_s
            clock.now += taken_s + next(waits_ms) / 1000

        monkeypatch.setattr(timing, "time", clock)
        monkeypatch.setattr(timing, "core_speed", lambda: conditions.Speed(*[next(slowdowns)] * 2, lately))
        return Measured(**timing.sample_latency(run, **options), runtime_version="1")

    return measure


def test_a_calm_machine_is_held_briefly_and_warm_up_is_left_out(timed):
    measured = timed(chain([20], repeat(1)))
    assert measured.latency_ms == measured.p95_ms == 1
    assert measured.conditions.passes == 1 and measured.conditions.held_s < 0.1 and not measured.conditions.disturbed


def test_sampling_goes_on_until_the_runs_settle_and_slow_ones_stay_among_the_samples(timed):
    measured = timed(chain([1.3] * 30, repeat(1)))
    assert (measured.latency_ms, measured.p95_ms, measured.conditions.spread) == (1, 1.3, 0)


def test_one_lucky_run_is_not_the_latency(timed):
    assert timed(chain([10] * 5, [5], repeat(10))).latency_ms == 10


@pytest.mark.parametrize("disturbance", [{"slowdowns": [1.5]}, {"waits_ms": [5] * 26}])
def test_a_throttled_or_displaced_pass_is_repeated(timed, disturbance):
    measured = timed(chain([15] * 26, repeat(10)), **disturbance)
    assert (measured.latency_ms, measured.conditions.passes, measured.conditions.disturbed) == (10, 2, False)


def test_a_machine_that_stays_throttled_is_reported_as_it_was(timed):
    measured = timed(repeat(15), slowdowns=repeat(1.5))
    assert (measured.latency_ms, measured.conditions.disturbed, measured.conditions.slowdown) == (15, True, 1.5)


def test_a_lasting_slowdown_is_reported_without_holding_the_trainers_for_repeats(timed):
    measured = timed(repeat(15), slowdowns=repeat(1.5), lately=1.5)
    assert (measured.conditions.passes, measured.conditions.disturbed) == (1, True)


def test_the_predictor_learns_from_latencies_at_one_speed(timed):
    slow, usual = timed(repeat(15), slowdowns=repeat(1.5)), timed(repeat(10))
    assert at_one_speed([slow, usual, usual]) == [10] * 3 and at_one_speed([usual, slow, slow]) == [15] * 3


def test_waiting_for_a_gpu_is_no_disturbance(timed):
    assert timed(repeat(1), waits_ms=repeat(9), on_cpu=False).conditions.passes == 1


def test_a_thorough_measurement_wants_passes_that_agree(timed):
    measured = timed(chain([12] * 52, repeat(10)), thorough=True)
    assert (measured.latency_ms, measured.conditions.passes) == (10, 4)


def test_the_cores_usual_speed_is_remembered(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(conditions, "_probe_s", iter([1.0] * 300 + [2.0] * 6).__next__)
    assert [conditions.core_speed()[1:] for _ in range(306)][299::3] == [(1, 1), (2, 1), (2, 2)]


def test_a_result_stored_without_conditions_keeps_its_latency():
    assert Measured.parse({"kind": "measure", "samples_ms": [1, 2, 9], "runtime_version": "1"}).latency_ms == 2


@pytest.mark.parametrize("runtime", ["onnxruntime", "pytorch"])
def test_more_work_measures_slower(runtime):
    model = model_file(SMALL) if runtime == "onnxruntime" else SMALL.model_dump_json().encode()
    one, many = (Measured(**time_model(model, Target(runtime=runtime, batch=batch).plain())) for batch in (1, 64))
    assert one.latency_ms <= one.p95_ms and many.latency_ms > 3 * one.latency_ms


def test_a_file_that_is_no_model_is_refused():
    with pytest.raises(UnusableModel, match="cannot run this model"):
        time_model(b"text", Target().plain())


class TestACpuTimeIsNeverAGpus:
    def test_a_missing_provider(self):
        with pytest.raises(UnusableModel, match="has no provider coreml; it has cpu"):
            load(model_file(SMALL), Target(provider="coreml").plain())

    @pytest.mark.filterwarnings("ignore:Specified provider")
    def test_a_provider_that_does_not_start(self, monkeypatch):
        monkeypatch.setattr(onnx_runtime, "describe", lambda: ("1", ["cpu", "tensorrt"]))
        with pytest.raises(UnusableModel, match="tensorrt did not start"):
            load(model_file(SMALL), Target(provider="tensorrt").plain())

    def test_a_provider_that_hands_operators_to_the_cpu(self, monkeypatch):
        # Every build has this one, and it takes no convolution.
        monkeypatch.setitem(onnx_runtime.PROVIDERS, "coreml", "AzureExecutionProvider")
        with pytest.raises(UnusableModel, match=r"hands part of this model to the CPU: .*Conv"):
            load(model_file(SMALL), Target(provider="coreml").plain())

    def test_pytorch_with_no_gpu(self, monkeypatch):
        monkeypatch.setattr("torch.cuda.is_available", lambda: False)
        with pytest.raises(UnusableModel, match="no CUDA device"):
            load(SMALL.model_dump_json().encode(), Target(runtime="pytorch", provider="cuda").plain())

    def test_a_runtime_without_that_provider(self):
        with pytest.raises(InputError, match="provider: LiteRT is timed only on cpu"):
            Target.parse({"runtime": "litert", "provider": "cuda"})


def test_a_crash_or_a_hang_fails_only_its_measurement():
    with closing(Timer(limit_s=1)) as timer:
        first = timer.call(os.getpid)
        assert timer.call(os.getpid) == first
        assert "crashed" in timer.call(os.kill, first, 11)["error"]
        assert "did not finish with this model within 1 s" in timer.call(time.sleep, 60)["error"]
        assert timer.call(os.getpid) not in (first, os.getpid())


def test_an_agent_pauses_when_a_crowded_server_asks_it_to(monkeypatch):
    answer, pauses = addinfourl(io.BytesIO(), {"Retry-After": "1"}, ""), []
    monkeypatch.setattr(client.urllib.request, "urlopen", lambda *_, **__: answer)
    monkeypatch.setattr(client, "time", Mock(sleep=pauses.append, monotonic=lambda: -math.inf))
    client.Agent("http://localhost", "token", Mock(describe=lambda: {"runtimes": {"litert": "1"}})).work_once()
    assert pauses == [1]


def test_peak_memory_is_the_models_own():
    with closing(Timer()) as timer:
        job = {"target": Target().plain(), "thorough": False, "memory": True}
        large, small = (model_file(network) for network in (PRESETS["resnet-18"].replace(resolution=(32, 32)), SMALL))
        large_mb, small_mb = (timer.measure(model, job)["peak_memory_mb"] for model in (large, small))
    assert len(small) / 1e6 < small_mb < large_mb and large_mb > len(large) / 1e6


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
