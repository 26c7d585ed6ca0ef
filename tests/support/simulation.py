"""Made-up results, for testing what a search decides without waiting for trainings."""

import math

import numpy as np

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.datasets.dataset import DatasetInfo
from search_engine.export.spec import Exported
from search_engine.latency.spec import Measured
from search_engine.search.budget import training_work
from search_engine.training.spec import Accuracy, Pace, Trained

DATA = DatasetInfo(
    key="simulated",
    classes=("a", "b"),
    resolution=(28, 28),
    channels=1,
    counts={"train": (5000, 5000), "val": (500, 500), "test": (500, 500)},
)


def epoch_s(architecture):
    return training_work(architecture) / 2e6


def simulate(job):
    """Latency follows MACs. Accuracy rises with MACs and epochs, and each network has its own luck."""
    if job.kind == "pace":
        return Pace(epoch_s=epoch_s(job.training.architecture))
    if job.kind == "measure-file":
        return Measured(samples_ms=[7], runtime_version="1")
    graph = build_graph(job.architecture)
    macs = count(graph.layers).macs
    if job.kind == "measure":
        return Measured(samples_ms=[macs / 1e6], runtime_version="1")
    if job.kind == "export":
        measured = Measured(samples_ms=[macs / 1e6], runtime_version="1")
        file = {
            "agreement": 1,
            "size_bytes": 1,
            "bundle": "bundle",
            "measured": measured,
            "faithful": True,
            "repairs": (),
        }
        return Exported(val=job.trained.val, test=job.trained.test, **file)
    luck = np.random.default_rng(int(graph.key, 16)).integers(-15, 15, 2)
    val, test = (
        Accuracy(correct=500 + int(20 * math.log(macs) + 9 * math.log(job.epochs) + n), total=1000) for n in luck
    )
    return Trained(
        **{"val": val, "test": test, "recipe": job.recipe, "seed": job.seed, "epochs": job.epochs, "complete": True},
        **{
            "epoch_s": epoch_s(job.architecture),
            "curves": {"loss": [(0.5, 1), (1, 0.5)]},
            "weights": job.key,
            "predictions": "",
        },
    )


def seconds(job):
    return job.epochs * epoch_s(job.architecture) if job.kind == "train" else 0.1
