"""What a competent engineer would write: Optuna's GP sampler, eager PyTorch, torch.onnx.export, ONNX Runtime.

python -m benchmarks.optuna_peer DATA RESULT.json [--minutes 40] [--seed 0] [--channels-last]

It gets the product's space, splits and decoded images for nothing.
"""

import argparse
import json
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import optuna
import torch

from benchmarks.plain_pytorch import PlainLoop, Settings
from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.machine import usable_cores
from search_engine.spaces.builtin import builtin_space
from search_engine.store import FolderStore

EPOCHS = 1
PACE_STEPS = 8


def latency_ms(module: torch.nn.Module, architecture: Architecture) -> float:
    image = torch.zeros(1, architecture.channels, *architecture.resolution)
    model = torch.onnx.export(module, (image,), verbose=False).model_proto.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    feed, times = {session.get_inputs()[0].name: image.numpy()}, []
    for _ in range(1100):
        started = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times[100:]))


def search(data: Dataset, minutes: float, seed: int, settings: Settings) -> list[dict]:
    """Each trial also says when it would have ended with channels-last, from a few steps timed off the clock."""
    info, loop, trials = data.info, PlainLoop(data), []
    space = builtin_space("auto", info.resolution)
    names = [f"{decision.group}: {decision.name}" for decision in space.decisions]
    study = optuna.create_study(directions=["maximize", "minimize"], sampler=optuna.samplers.GPSampler(seed=seed))
    study.enqueue_trial(dict(zip(names, space.reference.choices, strict=True)))
    steps, zero, saved_s = EPOCHS * info.size("train") // settings.batch, time.monotonic(), 0.0
    while time.monotonic() - zero < 60 * minutes:  # the last trial may run over
        trial = study.ask()
        choices = tuple(
            trial.suggest_int(name, 0, len(decision.options) - 1)
            if decision.ordered
            else trial.suggest_categorical(name, range(len(decision.options)))
            for name, decision in zip(names, space.decisions, strict=True)
        )
        architecture = space.architecture(choices, info.channels, len(info.classes))
        result = loop.train(architecture, steps, settings, seed)
        latency = latency_ms(result.module, architecture)
        study.tell(trial, [result.val_accuracy, np.log(latency)])
        paused = time.monotonic()
        paces = [loop.train(architecture, PACE_STEPS, settings._replace(channels_last=True)).train_s for _ in range(2)]
        saved_s += max(0, result.train_s - min(paces) * steps / PACE_STEPS)
        scores = {"val_accuracy": result.val_accuracy, "latency_ms": latency}
        clocks = {"finished_s": paused - zero, "channels_last_s": paused - zero - saved_s}
        print(len(trials) + 1, scores, clocks, flush=True)
        trials.append({"architecture": architecture.plain(), **scores, **clocks})
        zero += time.monotonic() - paused
    return trials


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("result", type=Path)
    parser.add_argument("--minutes", type=float, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--channels-last", action="store_true")
    asked = parser.parse_args()
    torch.set_num_threads(usable_cores())
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        store = FolderStore(Path(folder))
        data = Dataset(import_dataset(asked.data, store), store)
        trials = search(data, asked.minutes, asked.seed, Settings(channels_last=asked.channels_last))
    asked.result.write_text(json.dumps(trials))


if __name__ == "__main__":
    main()
