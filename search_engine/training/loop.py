"""The one training loop: schedule, time limit, checkpoints and scoring."""

import math
import time
from importlib import import_module
from itertools import count

import numpy as np
import torch
from safetensors.numpy import save_file

from search_engine.agent.quiet import working
from search_engine.backends.timm_weights import weights_file
from search_engine.errors import JobError, Stopped
from search_engine.machine import keep_freed_memory
from search_engine.training import cuda
from search_engine.training.checkpoints import load_checkpoint, save_checkpoint
from search_engine.training.spec import SCORING_SHARE, Curves, Pace, PaceJob, Trained, TrainJob
from search_engine.training.trainer import DIVERGED, Trainer
from search_engine.workplace import Workplace

CHECKPOINT_EVERY_S = 15.0
_CURVE_POINTS = 50
_PACE_S = 0.6


def prepare_process(threads: int) -> None:
    """Set a worker up for speed, and pay torch's start-up costs before the first job."""
    keep_freed_memory()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.optim.AdamW([torch.zeros(1, requires_grad=True)]).step()
    if not torch.cuda.is_available():
        import_module("search_engine.training.cpu_kernels")


def measure_pace(job: PaceJob, place: Workplace) -> Pace:
    for preset in job.presets:
        weights_file(preset)
    trainer = Trainer(job.training, place.store, place.device)
    times: list[float] = []
    # The first step also builds its kernels, and a GPU records the step only after a few.
    slow = cuda.WARM_UP_STEPS + 1 if trainer.device.type == "cuda" else 1
    for step in count():
        with working():
            started = time.monotonic()
            float(trainer.step(step, 0.0))
            times.append(time.monotonic() - started)
        if sum(times[slow:]) > _PACE_S:
            break
    # The pace is taken alone, but trainers then share their GPU.
    return Pace(epoch_s=float(np.median(times[slow:])) * trainer.epoch_steps * cuda.sharers(trainer.device))


class _Run:
    """Progress goes by steps, or by the clock where that is ahead, so a slow run still ends cooled down and on time."""

    def __init__(self, trainer: Trainer, place: Workplace) -> None:
        self.trainer, self.place, self.job = trainer, place, trainer.job
        self.steps = trainer.steps
        self.step, self.progress, self.busy_s = 0, 0.0, 0.0
        self.curves: dict[str, list[tuple[float, float]]] = {name: [] for name in Curves.model_fields}
        self.checkpoint = f"{place.folder}/{self.job.key}.checkpoint"
        if place.store.exists(self.checkpoint):
            notes = load_checkpoint(place.store.path(self.checkpoint), trainer.module, trainer.optimizers)
            self.step, self.progress, self.busy_s, self.curves = notes

    def save(self) -> None:
        notes = [self.step, self.progress, self.busy_s, self.curves]
        with self.place.store.writing(self.checkpoint) as path:
            save_checkpoint(path, self.trainer.module, self.trainer.optimizers, notes)

    def _draw(self, recent_losses: list[torch.Tensor]) -> None:
        """Add the points that are due to the curves."""
        trainer, losses, checks = self.trainer, self.curves["loss"], self.curves["val_accuracy"]
        epoch = round(self.step / trainer.epoch_steps, 4)
        if self.progress < 1 and self.progress * self.job.checks >= len(checks) + 1:
            checks.append((epoch, trainer.score("val")[0].value))
        if self.progress * _CURVE_POINTS >= len(losses) + 1:
            losses.append((epoch, round(float(torch.stack(recent_losses).mean()), 4)))
            recent_losses.clear()
            if not math.isfinite(losses[-1][1]):
                raise JobError(DIVERGED)
            self.place.show(self.curves)

    def finish(self) -> None:
        data, place = self.job.data, self.place
        scoring_steps = SCORING_SHARE * (data.images - data.size("train")) / self.job.recipe.batch_size
        saved = started = time.monotonic()
        resumed_at = self.progress
        recent: list[torch.Tensor] = []
        while self.progress < 1:
            with working():
                began = time.monotonic()
                factor = self.job.recipe.rate_factor(min(1, self.progress + 0.5 / self.steps))
                recent.append(self.trainer.step(self.step, factor))
                now = time.monotonic()
            self.step += 1
            # The first step also builds its kernels, so the second's time stands in for it.
            self.busy_s = 2 * (now - began) if self.step == 2 else self.busy_s + now - began
            allowed_s = place.deadline - started - scoring_steps * self.busy_s / self.step
            by_clock = resumed_at + (1 - resumed_at) * (now - started) / max(allowed_s, 1e-9)
            self.progress = min(1, max(self.step / self.steps, by_clock, self.progress))
            self._draw(recent)
            if not place.report(self.progress):
                self.save()
                raise Stopped
            if now - saved > CHECKPOINT_EVERY_S:
                self.save()
                saved = now


def train(job: TrainJob, place: Workplace) -> Trained:
    trainer = Trainer(job, place.store, place.device)
    run = _Run(trainer, place)
    run.finish()
    trainer.settle()
    (val, val_answers), (test, test_answers) = trainer.score("val"), trainer.score("test")
    predictions = {"val": val_answers, "test": test_answers}
    names = {part: place.output(f"{part}.safetensors") for part in ("weights", "predictions")}
    for part, arrays in (("weights", trainer.module.weights()), ("predictions", predictions)):
        with place.store.writing(names[part]) as path:
            save_file(arrays, path)
    place.store.delete(run.checkpoint)
    complete = run.step >= run.steps
    epochs = job.epochs if complete else float(f"{run.step / trainer.epoch_steps:.3g}")
    run.curves["val_accuracy"].append((epochs, val.value))
    return Trained(
        val=val,
        test=test,
        recipe=job.recipe,
        seed=job.seed,
        pretrained=job.pretrained,
        epochs=epochs,
        complete=complete,
        epoch_s=run.busy_s / run.step * trainer.epoch_steps,
        curves=Curves.parse(run.curves),
        weights=names["weights"],
        predictions=names["predictions"],
    )
