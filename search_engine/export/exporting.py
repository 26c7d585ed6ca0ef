"""Export a trained network, and score the file in its own runtime before anyone gets it."""

import numpy as np
from safetensors.numpy import load_file

from search_engine.agent.quiet import working
from search_engine.agent.timing import time_model
from search_engine.datasets.dataset import Dataset
from search_engine.errors import JobError
from search_engine.export.bundle import write_bundle
from search_engine.export.files import model_file
from search_engine.export.spec import Exported, ExportJob
from search_engine.latency.spec import Measured
from search_engine.standalone import load_model
from search_engine.training.spec import Accuracy
from search_engine.workplace import Workplace

# Rounding may tip a near-tie. More than that is a fault in the export.
_LEAST_AGREEMENT = 0.98


def export(job: ExportJob, place: Workplace) -> Exported:
    architecture, store = job.architecture, place.store
    weights = store.path(job.trained.weights)
    model = model_file(architecture, load_file(weights))
    run, data = load_model(model, threads=1), Dataset(job.data, store)
    by_torch = load_file(store.path(job.trained.predictions))
    accuracy, agreed = {}, 0
    for split in ("val", "test"):
        indices, batches = data.indices(split), []
        for pixels in data.model_inputs(indices, architecture.resolution, architecture.channels, batch_size=16):
            with working():
                batches.append(run(pixels).argmax(1))
        answers = np.concatenate(batches)
        accuracy[split] = Accuracy(correct=int((answers == data.labels[indices]).sum()), total=len(indices))
        agreed += int((answers == by_torch[split]).sum())
    result = Exported(
        val=accuracy["val"],
        test=accuracy["test"],
        agreement=agreed / sum(score.total for score in accuracy.values()),
        size_bytes=len(model),
        bundle=place.output("bundle.zip"),
        measured=Measured(**time_model(model, job.target.plain())),
        faithful=True,
        repairs=(),
    )
    if result.agreement < _LEAST_AGREEMENT:
        raise JobError(f"The exported file agrees with the trained network on only {result.agreement:.0%} of images.")
    with store.writing(result.bundle) as path:
        write_bundle(path, job, result, model, weights)
    return result
