"""Export a trained network, and score and time the file in its own runtime before anyone gets it."""

import time
from collections.abc import Callable

import numpy as np
from safetensors.numpy import load_file

from search_engine.agent.timing import time_model
from search_engine.architecture.network import build_graph
from search_engine.backends.weights import for_inference
from search_engine.datasets.dataset import Dataset, Split
from search_engine.errors import JobError, Stopped
from search_engine.export.bundle import write_bundle
from search_engine.export.calibration import observe
from search_engine.export.files import model_file
from search_engine.export.int8 import quantise
from search_engine.export.samples import BATCH_SIZE, calibration_images, outputs_of, real_samples
from search_engine.export.spec import MOST_LOSS, Exported, ExportJob, loss_between
from search_engine.latency.spec import Measured
from search_engine.training.tasks import task_of
from search_engine.workplace import Workplace

# Rounding may tip a near-tie. More than that is a fault in an fp32 export.
_LEAST_AGREEMENT = 0.98
# What is kept back from repairs: for timing and the bundle. Scoring the held-out images comes on top.
_FINISHING_S = 1.5
_HELD_OUT: tuple[Split, ...] = ("val", "test")


def _reporter(place: Workplace, done: float) -> Callable[[], None]:
    def tick() -> None:
        if not place.report(done):
            raise Stopped

    return tick


def export(job: ExportJob, place: Workplace) -> Exported:
    store, graph = place.store, build_graph(job.architecture)
    weights, data = load_file(store.path(job.trained.weights)), Dataset(job.data, store)
    held_out = [data.indices(split) for split in _HELD_OUT]
    quantised = None
    if job.target.precision == "int8":
        started, samples = time.monotonic(), real_samples(graph, data)
        each_s = (time.monotonic() - started) / len(samples.checks) + 2 * (
            job.latency_ms or 0
        ) / 1000 / job.target.batch
        deadline = place.deadline - _FINISHING_S - sum(map(len, held_out)) * each_s
        quantised = quantise(
            job.architecture, weights, job.target, samples, deadline=deadline, tick=_reporter(place, 0.1)
        )
        model, statistics = quantised.content, quantised.statistics
    else:
        model = model_file(job.architecture, weights, job.target)
        # Only for the bundle, so that it can be quantised later without the data.
        statistics = observe(*for_inference(graph, weights), calibration_images(graph, data, few=True))

    task, tick, scores, answers = task_of(job.architecture), _reporter(place, 0.7), [], []
    for indices in held_out:
        batches = data.model_inputs(indices, job.architecture.resolution, job.architecture.channels, BATCH_SIZE)
        score, own = task.grade(data, indices, outputs_of(model, batches, tick))
        scores.append(score)
        answers.append(own)
    by_torch = load_file(store.path(job.trained.predictions))
    agreement = task.agreement(np.concatenate(answers), np.concatenate([by_torch[split] for split in _HELD_OUT]))
    if job.target.precision == "fp32" and agreement < _LEAST_AGREEMENT:
        raise JobError(f"The exported file gives only {agreement:.0%} of the trained network's answers.")
    val, test = scores
    lost = loss_between(job.trained.val.value, val.value)
    result = Exported(
        val=val,
        test=test,
        agreement=agreement,
        size_bytes=len(model),
        bundle=place.output("bundle.zip"),
        measured=Measured(**time_model(model, job.target.plain())),
        faithful=lost <= MOST_LOSS and (not quantised or quantised.check.faithful),
        repairs=quantised.repairs if quantised else (),
    )
    with store.writing(result.bundle) as path:
        write_bundle(path, job, result, model, weights, statistics)
    return result
