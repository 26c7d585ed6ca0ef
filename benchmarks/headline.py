"""Time to a front, against Optuna with plain PyTorch, on Fashion-MNIST from scratch.

python -m benchmarks.headline FOLDER_WITH_IDX_FILES WORK [--seeds 0 1 2] [--peer-minutes 40] [--minutes 10]

Neither side grades itself: the fronts are trained again with the peer's optimiser, timed again together, and scored on
the test split. Each finished part is kept in WORK, so that an interrupted run goes on.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from benchmarks.make_sample import read_idx
from benchmarks.sampling import timed_training
from search_engine.agent.timing import time_model
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture, round8
from search_engine.datasets.importing import import_dataset
from search_engine.export.files import model_file
from search_engine.latency.spec import Measured, Target
from search_engine.local.folder import OutputFolder
from search_engine.machine import usable_cores
from search_engine.reports.insights import hypervolumes
from search_engine.search.pareto import pareto_front
from search_engine.spaces.builtin import builtin_space
from search_engine.store import FolderStore
from search_engine.training.loop import prepare_process
from search_engine.training.recipes import default_recipe

EPOCHS, TIMING_PASSES = 4, 5
# Our front is also judged as it stood at these shares of our time.
MARKS = (0.2, 0.4)
WIDTHS, SIDES = (0.5, 1, 1.5), (16, 20, 28)


class Trial(NamedTuple):
    network: Architecture
    latency_ms: float
    val_accuracy: float
    finished_s: float


def front(trials: Iterable[Trial], until_s: float = np.inf) -> list[Architecture]:
    done = [trial for trial in trials if trial.finished_s <= until_s]
    return [trial.network for trial in pareto_front(done, lambda t: t.latency_ms, lambda t: t.val_accuracy)]


def peer_trials(data: Path, result: Path, seed: int, minutes: float) -> list[dict]:
    if not result.exists():
        command = ["benchmarks.optuna_peer", data, result, "--minutes", str(minutes), "--seed", str(seed)]
        subprocess.run([sys.executable, "-m", *command], check=True)
    return json.loads(result.read_text())


def our_fronts(data: Path, out: Path, seed: int, minutes: float) -> dict[float, list[Architecture]]:
    """By the minute. The last has the front of every rung, and the finalists."""
    if not (out / "trials.csv").exists():
        shutil.rmtree(out, ignore_errors=True)
        with tempfile.TemporaryDirectory() as cold:
            command = ["search", "--data", data, "--minutes", str(minutes), "--seed", str(seed), "--out", out]
            launcher = [sys.executable, "-c", "from webapp.cli import main; main()"]
            subprocess.run([*launcher, *command], env=os.environ | {"NUMBA_CACHE_DIR": cold}, check=True)
    candidates = OutputFolder(out).load().candidates

    def rung(at: int) -> list[Trial]:
        members = (c for c in candidates if len(c.rungs) > at)
        return [Trial(c.architecture, c.latency_ms, c.rungs[at].val.value, c.finished_s) for c in members]

    fronts = {share * minutes: front(rung(0), 60 * share * minutes) for share in MARKS}
    last = [network for at in range(max(len(c.rungs) for c in candidates)) for network in front(rung(at))]
    return fronts | {minutes: last + [c.architecture for c in candidates if c.final]}


def scaled(reference: Architecture) -> list[Architecture]:
    return [
        reference.replace(
            resolution=(side, side),
            stem=reference.stem.replace(width=round8(reference.stem.width * width)),
            stages=[stage.replace(width=round8(stage.width * width)) for stage in reference.stages],
        )
        for width, side in product(WIDTHS, SIDES)
    ]


class Judge:
    def __init__(self, data: Path, work: Path) -> None:
        self.store, self.file = FolderStore(work / "judge"), work / "accuracies.json"
        self.data = import_dataset(data, self.store)
        self.known = json.loads(self.file.read_text()) if self.file.exists() else {}
        self.recipe = default_recipe(self.data).replace(optimizer="sgd", learning_rate=0.3, weight_decay=5e-4)

    def accuracy(self, network: Architecture) -> float:
        if (key := build_graph(network).key) not in self.known:
            self.known[key] = timed_training(network, self.data, self.store, EPOCHS, recipe=self.recipe)[0].test.value
            self.file.write_text(json.dumps(self.known))
        return self.known[key]

    def points(self, networks: list[Architecture]) -> dict[Architecture, tuple[float, float]]:
        """Latency and accuracy. Timing goes round all the networks several times, so that drift favours none."""
        accuracies, files = list(map(self.accuracy, networks)), list(map(model_file, networks))
        passes = [[Measured(**time_model(f, Target().plain())).latency_ms for f in files] for _ in range(TIMING_PASSES)]
        return dict(zip(networks, zip(np.median(passes, 0).tolist(), accuracies, strict=True), strict=True))


def least_latency(curve: list[tuple[float, float]], accuracy: float) -> float:
    """Along the front of these points, joined by straight lines over log latency."""
    latencies, accuracies = zip(*pareto_front(curve, lambda p: p[0], lambda p: p[1]), strict=True)
    return float(np.exp(np.interp(accuracy, accuracies, np.log(latencies), left=np.nan, right=np.nan)))


def report(peer: list[dict], fronts: dict[str, list], reference: tuple[float, float], plot: Path) -> None:
    volumes = {
        name: 100 * hypervolumes(points, 2 * reference[0], reference[1] - 0.05)[-1] for name, points in fronts.items()
    }
    print(f"The reference has {reference[1]:.2%} at {reference[0]:.4f} ms.")
    print(f"The peer ran {len(peer)} trials in {peer[-1]['finished_s'] / 60:.1f} minutes;", end=" ")
    print(f"with channels-last they would have taken {peer[-1]['channels_last_s'] / 60:.1f}.")
    for name, points in fronts.items():
        as_good = min((ms for ms, accuracy in points if accuracy >= reference[1]), default=np.nan)
        gains = [least_latency(fronts["scaled reference"], accuracy) / ms for ms, accuracy in points]
        print(
            f"{name}: {len(points)} networks, hypervolume {volumes[name]:.2f}, as accurate as the reference at "
            f"{reference[0] / as_good:.2f} times less latency; against the scaled reference at equal accuracy, "
            f"{np.nanmedian(gains):.2f} at the median and {np.nanmax(gains):.2f} at most"
        )
    figure = go.Figure(layout={"template": "simple_white", "xaxis_type": "log", "yaxis_tickformat": ".1%"})
    for name, points in fronts.items():
        x, y = zip(*pareto_front(points, lambda p: p[0], lambda p: p[1]), strict=True)
        figure.add_scatter(x=x, y=y, name=name, mode="lines+markers", line_shape="hv")
    figure.add_scatter(x=reference[:1], y=reference[1:], name="reference", mode="markers", marker={"size": 13})
    figure.update_layout(margin={"t": 20}, xaxis_dtick="D1")
    figure.update_layout(xaxis_title="Latency (ms)", yaxis_title="Test accuracy").write_html(plot)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("idx", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--peer-minutes", type=float, default=40)
    parser.add_argument("--minutes", type=float, default=10)
    asked = parser.parse_args()
    work, data = asked.work, asked.work / "fashion-mnist.npz"
    work.mkdir(parents=True, exist_ok=True)
    (x_train, y_train), (x_test, y_test) = read_idx(asked.idx, "train"), read_idx(asked.idx, "t10k")
    np.savez(data, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    prepare_process(usable_cores())
    judge, space = Judge(data, work), builtin_space("auto", x_train.shape[1:])
    reference = space.architecture(space.reference.choices, 1, 10)
    for seed in asked.seeds:
        peer = peer_trials(data, work / f"peer-{seed}.json", seed, asked.peer_minutes)
        theirs = [Trial(Architecture.parse(t["architecture"]), *map(t.get, Trial._fields[1:])) for t in peer]
        ours = our_fronts(data, work / f"ours-{seed}", seed, asked.minutes)
        fronts = {f"Archscout, {minutes:g} min": networks for minutes, networks in ours.items()}
        fronts |= {f"Optuna, {asked.peer_minutes:g} min": front(theirs), "scaled reference": scaled(reference)}
        points = judge.points(list(dict.fromkeys([reference, *(n for each in fronts.values() for n in each)])))
        judged = {name: [points[network] for network in dict.fromkeys(each)] for name, each in fronts.items()}
        print(f"Seed {seed}")
        report(peer, judged, points[reference], work / f"fronts-{seed}.html")
        (work / f"fronts-{seed}.json").write_text(json.dumps(judged))


if __name__ == "__main__":
    main()
