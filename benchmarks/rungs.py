"""How well short trainings rank networks: python -m benchmarks.rungs DATA [--networks 16]

Each way of scoring is held against a long training from scratch, by Kendall's tau and by the front that it would pick.
The networks are those that a search might make: each is an earlier one with a few choices changed.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau

from benchmarks.sampling import timed_training
from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.datasets.importing import import_dataset
from search_engine.machine import usable_cores
from search_engine.reports.insights import hypervolumes
from search_engine.search.pareto import pareto_front
from search_engine.spaces.builtin import builtin_space
from search_engine.store import FolderStore
from search_engine.training.loop import prepare_process
from search_engine.training.recipes import default_recipe

SHORTEST, FIRST, LONG = 15, 50, 600
CHANGES = 6


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--networks", type=int, default=16)
    asked = parser.parse_args()
    prepare_process(usable_cores())
    with tempfile.TemporaryDirectory() as folder:
        data = import_dataset(asked.data, store := FolderStore(Path(folder)))
        space, rng = builtin_space("tiny", data.resolution), np.random.default_rng(0)
        counts, drawn = np.array([len(d.options) for d in space.decisions]), [np.array(space.reference.choices)]
        while len(drawn) < asked.networks:
            changed = rng.permutation(len(counts)) < CHANGES
            drawn.append(np.where(changed, rng.integers(counts), drawn[rng.integers(len(drawn))]))
        epoch_steps, rows, macs = data.size("train") // default_recipe(data).batch_size, [], []
        for at, choices in enumerate(drawn):
            network = space.architecture(tuple(choices.tolist()), data.channels, len(data.classes))

            def trained(steps: int, parent=None, network=network):
                more = {"parent": parent.weights, "seed": 1} if parent else {}
                return timed_training(network, data, store, steps / epoch_steps, **more)[0]

            nearest = min(range(at), key=lambda other: (drawn[other] != choices).sum(), default=None)
            row = {f"{SHORTEST} steps": trained(SHORTEST), f"{FIRST} steps": (first := trained(FIRST))}
            row[f"{FIRST} steps, then {2 * FIRST} more"] = trained(2 * FIRST, first)
            row["inherited"] = trained(FIRST, rows[nearest]["inherited"]) if rows else first
            rows.append(row | {"long": trained(LONG)})
            macs.append(count(build_graph(network).layers).macs)
            print(macs[-1], [round(result.val.value, 4) for result in rows[-1].values()], flush=True)
    truth = [row["long"].test.value for row in rows]
    for name in rows[0]:
        scores = [row[name].val.value for row in rows]
        front = pareto_front(range(len(rows)), macs.__getitem__, scores.__getitem__)
        volume = hypervolumes([(macs[at], truth[at]) for at in front], max(macs) * 2, min(truth))[-1]
        print(f"{name}: tau {kendalltau(scores, truth).statistic:.2f}, its front's hypervolume {100 * volume:.1f}")


if __name__ == "__main__":
    main()
