"""Whether latencies can be trusted beside training.

python -m benchmarks.trust repeat [NETWORKS]    time networks on an idle machine, then twice while a search trains
python -m benchmarks.trust share [MINUTES]      the share of a search's time that goes on measuring
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

from search_engine import jobs
from search_engine.agent.runtimes import load
from search_engine.agent.timing import time_model
from search_engine.datasets.dataset import SAMPLE_PATH
from search_engine.export.files import model_file
from search_engine.latency.spec import Measured, Target
from search_engine.local import runner
from search_engine.search.config import SearchConfig
from search_engine.spaces.builtin import builtin_space
from search_engine.workplace import Workplace
from tests.support.server import ARCHSCOUT, wait_for

SPACES = {"tiny": 28, "compact": 96, "pretrained": 160, "mnasnet": 224}
PLAIN_RUNS = 30


def random_files(count: int) -> list[bytes]:
    """From each space in turn."""
    rng, spaces, files = np.random.default_rng(0), [builtin_space(n, (side, side)) for n, side in SPACES.items()], []
    for at in range(count):
        space = spaces[at % len(spaces)]
        choices = rng.integers([len(decision.options) for decision in space.decisions])
        files.append(model_file(space.architecture(tuple(choices.tolist()), 3, 100)))
    return files


def measure(file: bytes) -> Measured:
    return Measured(**time_model(file, Target().plain()))


def plain_mean_ms(file: bytes) -> float:
    run, started = load(file, Target().plain()).run, time.perf_counter()
    for _ in range(PLAIN_RUNS):
        run()
    return (time.perf_counter() - started) * 1000 / PLAIN_RUNS


def difference(first: np.ndarray, second: np.ndarray) -> str:
    apart = np.abs(first - second) / np.minimum(first, second)
    return "{:.1%} / {:.1%}".format(*np.percentile(apart, [50, 90]))


def repeat(count: int = 100) -> None:
    files = random_files(count)
    passes = [list(map(measure, files))]
    with tempfile.TemporaryDirectory() as out:
        command = [ARCHSCOUT, "search", "--minutes", "120", "--out", out]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as search:
            try:
                wait_for(lambda: any(Path(out).rglob("*.checkpoint")), seconds=600, pause=1)
                passes += [list(map(measure, files)) for _ in range(2)]
                means = [np.array(list(map(plain_mean_ms, files))) for _ in range(2)]
                assert search.poll() is None, "the search ended early"
            finally:
                search.kill()
    idle, first, second = (np.array([measured.latency_ms for measured in each]) for each in passes)
    held_s = np.array([[measured.conditions.held_s for measured in each] for each in passes[1:]]).mean(0)
    print("Differences at the median / the 90th percentile\n")
    print("| Networks | Median latency | The two passes | Against idle | A plain mean, twice | Trainers held |")
    for name, part in {"All": slice(None), **{n: slice(at, None, len(SPACES)) for at, n in enumerate(SPACES)}}.items():
        against_idle = difference(np.r_[first[part], second[part]], np.tile(idle[part], 2))
        cells = difference(first[part], second[part]), against_idle, difference(means[0][part], means[1][part])
        print(
            f"| {name} | {np.median(idle[part]):.2g} ms |", *(f"{c} |" for c in cells), f"{held_s[part].mean():.2f} s |"
        )
    for name, each in zip(("idle", "first", "second"), passes, strict=True):
        disturbed = sum(measured.conditions.disturbed for measured in each)
        probe_ms = np.median([measured.conditions.probe_ms for measured in each])
        print(f"{name}: {disturbed} marked as disturbed; the probe took {probe_ms:.4f} ms at the median")


def share(minutes: float = 30) -> None:
    """Counts each measurement whole: writing the file, waiting for the trainers' steps, and the pauses."""
    taken_s = []

    def run_and_count(job: jobs.Job, place: Workplace) -> jobs.Result:
        started, result = time.monotonic(), jobs.run_job(job, place)
        taken_s.append(time.monotonic() - started)
        return result

    started = time.monotonic()
    with tempfile.TemporaryDirectory() as out, mock.patch.object(runner, "run_job", run_and_count):
        view = runner.run_search(SearchConfig(minutes=minutes), SAMPLE_PATH, Path(out))
    whole_s = time.monotonic() - started
    print(
        f"{len(taken_s)} measurements for {len(view.trials)} trials: {sum(taken_s):.0f} s of {whole_s:.0f} s, ", end=""
    )
    print(f"{sum(taken_s) / whole_s:.1%}")


if __name__ == "__main__":
    if sys.argv[1] == "repeat":
        repeat(*map(int, sys.argv[2:]))
    else:
        share(*map(float, sys.argv[2:]))
