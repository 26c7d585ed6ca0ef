"""The one training loop: schedule, time limit, checkpoints and scoring."""

import math
import time
from itertools import count

import numpy as np
import torch
from safetensors.numpy import save_file

from search_engine.agent.quiet import working
from search_engine.backends.timm_weights import weights_file
from search_engine.errors import JobError, Stopped
from search_engine.machine import keep_freed_memory
from search_engine.training.checkpoints import load_checkpoint, save_checkpoint
from search_engine.training.spec import SCORING_SHARE, Accuracy, Pace, PaceJob, Trained, TrainJob
from search_engine.training.trainer import Trainer
from search_engine.workplace import Workplace

CHECKPOINT_EVERY_S = 15.0
_CURVE_POINTS = 50
_PACE_S = 0.6
_DIVERGED = "The training diverged: its loss is no longer a number. Try a lower learning rate."


def prepare_process(threads: int) -> None:
    """Set a worker up for speed, and pay torch's start-up costs before the first job."""
    keep_freed_memory()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.optim.AdamW([torch.zeros(1, requires_grad=True)]).step()


def measure_pace(job: PaceJob, place: Workplace) -> Pace:
    for preset in job.presets:
        weights_file(preset)
    trainer = Trainer(job.training, place.store, place.device)
    times: list[float] = []
    for step in count():
        with working():
            started = time.monotonic()
            float(trainer.step(step, 0.0))
            times.append(time.monotonic() - started)
        if step and sum(times[1:]) > _PACE_S:  # the first step also builds its kernels
            break
    return Pace(epoch_s=float(np.median(times[1:])) * trainer.epoch_steps)


class _Run:
    """Progress goes by steps, or by the clock where that is ahead, so a slow run still ends cooled down and on time."""

    def __init__(self, trainer: Trainer, place: Workplace) -> None:
        self.trainer, self.place, self.job = trainer, place, trainer.job
        self.steps = max(1, round(self.job.epochs * trainer.epoch_steps))
        self.step, self.progress, self.busy_s = 0, 0.0, 0.0
        self.losses: list[float] = []
        self.checkpoint = f"{place.folder}/{self.job.key}.checkpoint"
        if place.store.exists(self.checkpoint):
            notes = load_checkpoint(place.store.path(self.checkpoint), trainer.module, trainer.optimizers)
            self.step, self.progress, self.busy_s, self.losses = notes

    def save(self) -> None:
        notes = [self.step, self.progress, self.busy_s, self.losses]
        with self.place.store.writing(self.checkpoint) as path:
            save_checkpoint(path, self.trainer.module, self.trainer.optimizers, notes)

    def finish(self) -> None:
        data, place = self.job.data, self.place
        scoring_steps = SCORING_SHARE * (data.images - data.size("train")) / self.job.recipe.batch_size
        saved = started = time.monotonic()
        resumed_at, recent = self.progress, []
        while self.progress < 1:
            with working():
                began = time.monotonic()
                factor = self.job.recipe.rate_factor(min(1, self.progress + 0.5 / self.steps))
                recent.append(self.trainer.step(self.step, factor))
                now = time.monotonic()
            self.step += 1
            self.busy_s += now - began
            allowed_s = place.deadline - started - scoring_steps * self.busy_s / self.step
            by_clock = resumed_at + (1 - resumed_at) * (now - started) / max(allowed_s, 1e-9)
            self.progress = min(1, max(self.step / self.steps, by_clock, self.progress))
            if self.progress * _CURVE_POINTS >= len(self.losses) + 1:
                self.losses.append(round(float(torch.stack(recent).mean()), 4))
                recent.clear()
                if not math.isfinite(self.losses[-1]):
                    raise JobError(_DIVERGED)
            if not place.report(self.progress, self.losses):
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
    predictions, accuracy = {}, {}
    for split in ("val", "test"):
        indices = trainer.data.indices(split)
        logits = trainer.logits(indices)
        if not np.isfinite(logits).all():
            raise JobError(_DIVERGED)
        predictions[split] = logits.argmax(1).astype(np.int32)
        correct = int((predictions[split] == trainer.data.labels[indices]).sum())
        accuracy[split] = Accuracy(correct=correct, total=len(indices))
    names = {part: place.output(f"{part}.safetensors") for part in ("weights", "predictions")}
    for part, arrays in (("weights", trainer.module.weights()), ("predictions", predictions)):
        with place.store.writing(names[part]) as path:
            save_file(arrays, path)
    place.store.delete(run.checkpoint)
    complete = run.step >= run.steps
    return Trained(
        val=accuracy["val"],
        test=accuracy["test"],
        recipe=job.recipe,
        seed=job.seed,
        pretrained=job.pretrained,
        epochs=job.epochs if complete else float(f"{run.step / trainer.epoch_steps:.3g}"),
        complete=complete,
        epoch_s=run.busy_s / run.step * trainer.epoch_steps,
        losses=tuple(run.losses),
        weights=names["weights"],
        predictions=names["predictions"],
    )
