"""Rungs, on a simulated clock."""

import numpy as np
import pytest

from search_engine.search.extension import Extension
from search_engine.search.machine import Search
from search_engine.training.spec import Accuracy
from tests.engine.test_search import run, trials
from tests.support.simulation import DATA, simulate

SETTINGS = {"strategy": "random", "minutes": 5}


def test_a_quarter_of_the_trials_go_on_from_their_weights_and_the_finalists_are_among_them():
    search, asked, took_s = run(**SETTINGS)
    promoted, (first, second) = [c for c in trials(search) if c.promoted], search.state.rungs
    assert took_s < 300 and len(promoted) == pytest.approx(len(trials(search)) / 4, abs=2)
    assert (first.networks, first.went_on, second.networks) == (len(trials(search)), len(promoted), len(promoted))
    assert second.epochs == pytest.approx(3 * first.epochs) and -1 <= first.tau <= 1 and second.went_on == 4
    assert max(filter(search.fits, trials(search)), key=lambda c: c.trial.val.value).promoted
    assert search.candidates[1].promoted
    for task in asked:
        if task.step in ("rung", "final"):
            assert task.job.parent == search.candidates[task.candidate].rungs[task.step == "final"].weights


def test_a_trial_without_its_weights_goes_no_further():
    def discarding(job):
        result = simulate(job)
        return result.replace(weights="") if job.kind == "train" and job.architecture.stages[0].kernel == 5 else result

    search = run(discarding, **SETTINGS)[0]
    discarded = [c for c in trials(search) if not c.trial.weights]
    assert discarded and not any(c.promoted or c.number in search.state.finalists for c in discarded)


def test_the_second_rung_overrules_the_first():
    def with_a_false_start(job):
        result = simulate(job)
        if job.kind == "train" and job.architecture.stages[0].kernel == 5:
            return result.replace(val=Accuracy(correct=result.val.correct + (-300 if job.parent else 12), total=1000))
        return result

    search = run(with_a_false_start, **SETTINGS, finalists=2)[0]
    assert any(c.promoted and c.architecture.stages[0].kernel == 5 for c in search.candidates)
    assert all(search.candidates[number].architecture.stages[0].kernel == 3 for number in search.state.finalists)


@pytest.mark.parametrize("telling", [True, False])
def test_a_long_search_drops_a_first_rung_that_predicts_nothing(telling):
    def answer(job):
        result = simulate(job)
        if (
            job.kind == "train"
            and not telling
            and not job.parent
            and job.epochs == first_epochs.setdefault(0, job.epochs)
        ):
            return result.replace(val=Accuracy(correct=1000 - result.val.correct, total=1000))
        return result

    first_epochs = {}
    search, _, took_s = run(answer, trainers=4, strategy="random", minutes=36)
    dropped, kept = ([rung for rung in search.state.rungs if rung.dropped == state] for state in (True, False))
    assert len(dropped) == (not telling) and took_s < 36 * 60
    assert {c.trial.epochs for c in trials(search)} == {kept[0].epochs}
    assert all(np.isclose(kept[0].epochs, 3 * rung.epochs) and rung.tau < 0 for rung in dropped)


def test_saving_and_restoring_changes_no_rung():
    plain, restarted = (run(strategy="random", minutes=4, finalists=1, restart=restart) for restart in (False, True))
    assert plain[1] == restarted[1] and plain[0].state.top_rung


def test_with_many_trainers_the_finalists_still_start_alike():
    search, asked, _ = run(strategy="random", trainers=8, minutes=6)
    lengths = {rung.weights: rung.epochs for c in search.candidates for rung in c.rungs}
    assert len({lengths[task.job.parent] for task in asked if task.step == "final"}) == 1 <= search.state.top_rung


def test_a_finalists_epochs_and_curves_include_its_rungs():
    search, asked, _ = run(**SETTINGS)
    for finalist in (search.candidates[number] for number in search.state.finalists):
        jobs = [task.job for task in asked if task.candidate == finalist.number and task.step in ("rung", "final")]
        assert finalist.final.epochs == pytest.approx(sum(job.epochs for job in jobs)) == search.state.final_epochs
        assert [epoch for epoch, _ in finalist.final.curves.loss] == [0.5, 1, jobs[0].epochs + 0.5, jobs[0].epochs + 1]


def test_a_length_that_the_user_sets_is_the_only_rung():
    search, asked, _ = run(**SETTINGS, trial_epochs=1)
    assert len(search.state.rungs) == 1 and "rung" not in {task.step for task in asked}


@pytest.mark.parametrize("more", [{"minutes": 3}, {"trials": 40}])
def test_after_an_extension_new_finalists_are_trained_like_the_earlier_ones(more):
    search, before, now = run(**SETTINGS)
    config = Extension(**more).apply(search.config, search.state, now, len(trials(search)))
    search, after, now = run(search=Search(config, DATA, search.snapshot(), search.candidates), now=now)
    lengths = {rung.weights: rung.epochs for c in search.candidates for rung in c.rungs}
    finals = [(lengths[task.job.parent], task.job.epochs) for task in before + after if task.step == "final"]
    assert len(finals) > 4 and len(set(finals)) == 1 and now < 60 * (config.minutes or 1e9)
