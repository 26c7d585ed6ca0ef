"""LLR-NAS, on accuracies that are made from known slopes."""

import numpy as np
import pytest

from search_engine.architecture.presets import PRESETS
from search_engine.errors import InputError
from search_engine.jobs import Failed
from search_engine.reports.llr import Lessons
from search_engine.search.config import SearchConfig
from search_engine.spaces.papers import around
from search_engine.training.spec import Accuracy
from tests.support.simulation import simulate
from tests.support.studies import searched, view_of

# For each stage, in points: a layer, a channel, kernel 5, and each operation.
SLOPES = [(0.8, 0.05, -0.3), (0.2, 0.02, 0.4), (-0.5, 0.01, 0.1)]
OFFSETS = {("xx", 1): 0, ("bl", 0.25): -1, ("bl", 0.5): -0.4, ("dw", 3): 0.3, ("dw", 6): 0.6, ("dw", 9): 0.2}


def linear(noise=0.0, types=True):
    def answer(job):
        result = simulate(job)
        if job.kind != "train":
            return result
        points = 70 + noise * np.random.default_rng(int(job.key, 16)).normal()
        for stage, (layer, channel, kernel) in zip(job.architecture.stages, SLOPES, strict=True):
            points += layer * stage.layers + channel * stage.width
            points += types * (kernel * (stage.kernel == 5) + OFFSETS[stage.block, stage.expansion])
        return result.replace(val=Accuracy(correct=round(points * 1e6), total=10**8))

    return answer


def llr(answer=simulate, trials=46, space="genet-tiny", **settings):
    config = SearchConfig.parse({"strategy": "llr", "space": space, "trials": trials, "llr": settings})
    search, asked = searched(config, answer)
    return search, asked, Lessons.of(view_of(search))


def gradients(lessons):
    return {(gradient.block, gradient.change): gradient for gradient in lessons.gradients}


@pytest.fixture(scope="module")
def exact():
    return llr(linear(), masters=1)


def test_nine_variants_recover_the_slopes_and_offsets(exact):
    search, _, lessons = exact
    found = {key: gradient.points for key, gradient in gradients(lessons).items()}
    for number, (stage, slopes) in enumerate(zip(search.reference.architecture.stages, SLOPES, strict=True), 1):
        changes = ("layers +1", f"width +{stage.width}", "kernel 5")
        wanted = slopes[0], slopes[1] * stage.width, slopes[2]
        assert [found[f"Stage {number}", change] for change in changes] == pytest.approx(wanted, abs=1e-4)
    assert found["Stage 2", "DW6"] == pytest.approx(OFFSETS["dw", 6] - OFFSETS["bl", 0.5], abs=1e-4)
    assert not search.state.caveats
    unseen = lessons.predictions()["Selected"]
    assert len(unseen) >= 3 and all(abs(predicted - real) < 1e-3 for _, predicted, real in unseen)


def test_each_budget_and_resolution_has_a_winner_and_the_best_become_finalists(exact):
    search, _, lessons = exact
    cells = {(round(w.budget / search.state.target, 2), lessons.rows[w.choices].resolution) for w in lessons.winners}
    assert cells >= {(share, (side, side)) for share in (1, 0.6) for side in (28, 24, 20)}
    assert all(lessons.rows[winner.choices].latency_ms <= winner.budget for winner in lessons.winners)
    best = lessons.rows[lessons.winners[0].choices]
    assert best.final and best.trial.val_accuracy > lessons.master.trial.val_accuracy + 0.02


def test_with_noise_the_standard_errors_cover_the_truth():
    found = gradients(llr(linear(noise=0.2), trials=64, masters=1, variants=15)[2])
    for number, (layer, *_) in enumerate(SLOPES, 1):
        gradient = found[f"Stage {number}", "layers +1"]
        assert abs(gradient.points - layer) < 4 * gradient.error < 1


def test_the_papers_fit_recovers_the_types_that_it_has_sampled_and_reports_the_rest():
    search, _, lessons = llr(linear(types=False), masters=1, fit="paper")
    depths = [g.points for g in lessons.gradients if g.block == "Stage 3" and g.change.startswith("layers")]
    assert len(depths) >= 4 and depths == pytest.approx([SLOPES[2][0]] * len(depths), abs=1e-4)
    assert "too few variants to fit Stage 2" in search.state.caveats[0]


def test_a_fit_with_too_few_samples_is_reported_and_not_used():
    search, _, lessons = llr(linear(), trials=14, masters=1, variants=2)
    assert "too few variants to fit Stage 1 (1 of 3 terms)" in search.state.caveats[0]
    assert search.state.caveats[0] in view_of(search).conclusion()
    assert gradients(lessons)["Stage 2", "DW6"].points is None
    own = [stage.split(",")[0] for stage in lessons.master.stages]
    assert all([stage.split(",")[0] for stage in row.stages] == own for row in lessons.rows.values())


def test_the_best_of_equally_fast_candidates_is_the_masternet_and_the_variants_start_from_it():
    search, asked, lessons = llr(linear(), trials=8, masters=4)
    state, master = search.state, search.candidates[search.state.master]
    assert len(state.masters) == 4 and state.masters[master.number] == max(state.masters.values())
    assert all(0.6 < search.candidates[number].latency_ms / state.target <= 1.1 for number in state.masters)
    trials = [task for task in asked if task.step == "trial" and not search.candidates[task.candidate].primer]
    assert {task.job.parent for task in trials} == {master.primer.weights}
    assert master.trial and {task.job.epochs for task in trials} == {state.trial_epochs}
    assert all(part.variants for part in lessons.fit.parts)


def test_in_a_space_of_pretrained_networks_it_keeps_to_the_masternets_backbone():
    search, _, lessons = llr(trials=8, space="pretrained", masters=2)
    tuned = [c for c in search.candidates if c.trial and not c.primer]
    assert len(tuned) >= 6 and {c.choices[0] for c in tuned} == {lessons.master.choices[0]}


def test_a_single_network_is_trained_as_a_masternet_and_its_trials_are(exact):
    """An edited network's search is like this."""
    search, asked, _ = llr(trials=1, space={"kind": "fixed", "networks": [exact[0].reference.architecture]})
    assert [task.step for task in asked if task.job.kind == "train"] == ["primer", "trial", "final"]
    assert search.state.recommended == 1 and not search.state.caveats


def test_it_ends_with_the_reason_when_no_masternet_can_be_trained():
    search, *_ = llr(lambda job: Failed(reason="Out of memory.") if job.kind == "train" else simulate(job))
    assert (search.state.phase, search.state.message) == ("failed", "Every training has failed. Out of memory.")


def test_a_users_network_is_the_reference_of_the_space_around_it():
    space = around(light := PRESETS["genet-light"])
    assert space.architecture(space.reference.choices, 3, 1000) == light
    assert sorted(space.stages[2].widths)[::4] == [192, 768] and sorted(space.stages[2].layers) == [5, 6, 7, 8, 9]
    with pytest.raises(InputError, match="cannot be a MasterNet"):
        around(PRESETS["mobilenet-v3-small"])
