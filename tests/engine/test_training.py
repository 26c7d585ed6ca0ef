import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from search_engine.architecture.spec import Architecture, Head, Stage, Stem
from search_engine.errors import Stopped
from search_engine.jobs import run_job
from search_engine.training.augment import augment
from search_engine.training.inherit import inherit
from search_engine.training.recipes import Recipe, default_recipe
from search_engine.training.spec import Accuracy, TrainJob
from search_engine.workplace import Workplace

SMALL = Architecture(
    resolution=(12, 12),
    classes=3,
    stem=Stem(width=8),
    stages=[Stage(width=8, expansion=3)],
    head=Head(width=16, dropout=0.1),
)


@pytest.fixture
def job(shapes_info):
    return TrainJob(architecture=SMALL, data=shapes_info, recipe=default_recipe(shapes_info), epochs=6)


def same_weights(store, one, other):
    first, second = (load_file(store.path(result.weights)) for result in (one, other))
    return all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(("optimizer", "rate"), [("muon", 0.07), ("adamw", 0.02), ("sgd", 0.1)])
def test_each_optimiser_learns(job, store, optimizer, rate):
    job = job.replace(recipe=job.recipe.replace(optimizer=optimizer, learning_rate=rate), epochs=12)
    result = run_job(job, Workplace(store, "a"))
    assert result.complete and result.val.value > 0.9 and result.curves.loss[-1][1] < result.curves.loss[0][1]


def test_the_seed_fixes_the_weights(job, store):
    one, again, other = (
        run_job(job.replace(seed=seed), Workplace(store, f"{at}")) for at, seed in enumerate((1, 1, 2))
    )
    assert same_weights(store, one, again) and not same_weights(store, one, other)


def stopped_and_resumed(job, store):
    place, reported = Workplace(store, "stopped"), []
    with pytest.raises(Stopped):
        run_job(job, replace(place, report=lambda done: done < 0.4))
    return run_job(job, replace(place, report=lambda done: not reported.append(done))), reported


def test_a_stopped_training_goes_on_to_the_same_weights(job, store):
    resumed, reported = stopped_and_resumed(job, store)
    assert 0.4 < reported[0] < 0.45
    assert same_weights(store, resumed, run_job(job, Workplace(store, "whole")))
    assert not list(store.root.rglob("*.checkpoint"))


def test_a_deadline_cuts_a_training_short_and_it_says_so(job, store):
    result = run_job(job.replace(epochs=100_000), Workplace(store, "a", deadline=time.monotonic() + 1))
    assert not result.complete and 0 < result.epochs < 1000


def test_a_diverged_training_says_so(job, store):
    recipe = Recipe(optimizer="sgd", learning_rate=10, weight_decay=1, batch_size=8)
    assert "diverged" in run_job(job.replace(recipe=recipe), Workplace(store, "a")).reason


def test_a_child_starts_from_its_parents_weights(job, store):
    parent = run_job(job, Workplace(store, "parent"))
    child = run_job(job.replace(parent=parent.weights, epochs=1), Workplace(store, "child"))
    assert child.curves.loss[0][1] < 0.7 * parent.curves.loss[0][1]


def test_inheritance_matches_leading_channels_and_kernel_centres():
    parent = {"w": np.arange(50.0).reshape(2, 1, 5, 5), "gone": np.ones(1)}
    child = inherit({"w": np.full((3, 1, 3, 3), -1.0), "new": np.zeros(1)}, parent)
    assert np.array_equal(child["w"][:2], parent["w"][:, :, 1:4, 1:4]) and (child["w"][2] == -1).all()
    assert child.keys() == {"w", "new"}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("mirror", [False, True])
def test_augmentation_mirrors_only_when_asked(channels, mirror):
    ramp = torch.arange(0, 240, 8, dtype=torch.uint8)[None, None, :, None].expand(8, 20, 30, channels).contiguous()
    images = augment(ramp, (10, 14), Recipe(shift=0.1, zoom=1.5, mirror=mirror))
    assert images.shape == (8, channels, 10, 14) and images.stride(3) == channels
    assert int((images[:, 0, 0, 0] > images[:, 0, 0, -1]).sum()) == 4 * mirror


def test_the_interval_is_wilsons():
    assert Accuracy(correct=90, total=100).interval == pytest.approx((0.8256, 0.9448), abs=1e-4)


def test_a_training_of_a_dozen_steps_is_scored_with_settled_norms(job, store):
    deep = SMALL.replace(resolution=(16, 16), stages=[Stage(width=16, expansion=3, layers=5)])
    assert run_job(job.replace(architecture=deep, epochs=0.75), Workplace(store, "a")).val.value > 0.6
