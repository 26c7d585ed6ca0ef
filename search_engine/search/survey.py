"""A search's first phase: time the baselines and the space's extremes, and learn the pace of training."""

from dataclasses import replace
from itertools import islice, takewhile

from search_engine.search import rungs
from search_engine.search.budget import Budget
from search_engine.search.context import MUCH_CHEAPER, Context
from search_engine.search.listed import is_listed, time_list
from search_engine.search.records import Candidate
from search_engine.spaces.base import Choices
from search_engine.spaces.builtin import FROM_SCRATCH
from search_engine.training.spec import PaceJob

_SURVEY_SHARE, _AT_A_TIME = 0.1, 6
# The first rung is checked only where that takes at most this share of the trials.
_CHECKED_SHARE = 0.1


def _candidate(search: Context, choices: Choices) -> Candidate:
    """Timed if it is new. Only the reference, whose cost may become the target, is timed thoroughly."""
    architecture = search.setup.architecture(choices)
    if not (candidate := search.candidates.find(architecture)):
        candidate = search.candidates.add(choices, architecture, wanted=False)
        search.measure(candidate, thorough=candidate.number == 1)
    return candidate


def _baselines(search: Context) -> list[tuple[str, Candidate | None]]:
    setup = search.setup
    return [(label, search.candidates.find(setup.architecture(choices))) for label, choices in setup.space.baselines()]


def _time_more_baselines(search: Context, hurry: bool) -> None:
    """A few at a time, the best first. Short of time, it stops at the first that fits."""
    search.settle_target()
    known = [candidate for _, candidate in _baselines(search)]
    if not (hurry and any(c and search.fits(c) for c in takewhile(bool, known))):
        untimed = (
            entry for entry, candidate in zip(search.setup.space.baselines(), known, strict=True) if not candidate
        )
        for _, choices in islice(untimed, _AT_A_TIME):
            _candidate(search, choices)


def _choose_first_trials(search: Context, cheapest: Candidate) -> Candidate:
    """The baseline, and what else is worth training before the strategy knows anything."""
    ranked = [(label, c) for label, c in _baselines(search) if c and not c.error]
    fitting = [(label, c) for label, c in ranked if search.fits(c)]
    label, baseline = fitting[0] if fitting else min(ranked, key=lambda pair: search.cost(pair[1]))
    cheaper = [c for _, c in fitting if search.cost(c) <= MUCH_CHEAPER * search.cost(baseline)]
    # With no baseline that fits, the cheapest network makes sure that something within the target is trained.
    # It is also one end of the whole front.
    for candidate in cheaper[:1] + [cheapest] * (not fitting or search.reach > 1):
        search.candidates.update(candidate, wanted=True)
    for choices in search.setup.one_block_networks():
        if search.fits(candidate := _candidate(search, choices), search.reach):
            search.candidates.update(candidate, wanted=True)
    return search.candidates.update(baseline, wanted=True, label=label)


def _plan_trials(search: Context, budget: Budget, epoch_s: float, now_s: float) -> None:
    state, config, with_rungs = search.state, search.config, replace(budget, in_rungs=True)
    if config.minutes and not (config.trial_epochs or config.final_epochs) and config.strategy != "llr":
        trials = with_rungs.trials_that_fit(with_rungs.trial_epochs(epoch_s, now_s), epoch_s, now_s)
        state.in_rungs = rungs.is_worth_it(search, trials)
        state.first_rung_in_doubt = state.in_rungs and trials * _CHECKED_SHARE >= max(
            rungs.TESTED_TRIALS, budget.trainers
        )
    state.trial_epochs = (with_rungs if state.in_rungs else budget).trial_epochs(epoch_s, now_s)


def survey(search: Context, budget: Budget, now_s: float) -> None:
    if is_listed(search):
        return time_list(search)
    state, space = search.state, search.setup.space
    if not state.tasks_made:
        for choices in [space.reference.choices, *space.extremes(), *search.setup.one_block_networks()]:
            _candidate(search, choices)
    if not state.open_tasks and state.reachable is None and not search.reference.error:
        _time_more_baselines(search, hurry=now_s > _SURVEY_SHARE * budget.total_s)
    if state.open_tasks:
        return None
    if search.reference.error:
        return search.end(f"The reference network failed: {search.reference.error}")
    if not (baseline := next((c for c in search.candidates if c.label), None)):
        surveyed = sorted((c for c in search.candidates if not c.error), key=search.cost)
        state.reachable, target = (search.cost(surveyed[0]), search.cost(surveyed[-1])), search.settle_target()
        if not (small := list(filter(search.small_enough, surveyed))):
            least = search.config.file_mb(min(c.params for c in surveyed))
            return search.end(f"The limit on file size is out of reach: the smallest file here has {least:.2g} MB.")
        if not search.fits(small[0]):
            low, high, asked = map(search.reward.show, (search.cost(small[0]), state.reachable[1], target))
            return search.end(
                f"The target of {asked} is out of reach: the networks in this space take from {low} to {high}. "
                "Raise the target, or choose a smaller space."
            )
        baseline = _choose_first_trials(search, small[0])
        job = PaceJob(training=search.setup.training(baseline, epochs=1), presets=space.presets)
        return search.candidates.start("pace", baseline, job)
    if baseline.error:
        state.other_space = FROM_SCRATCH if space.presets else ""
        offer = f" The space {FROM_SCRATCH} trains from scratch, and needs no weights." if space.presets else ""
        return search.end(f"Training cannot begin. {baseline.error}{offer}")
    if now_s >= budget.train_until_s(0):
        return search.end(
            f"Reading the data and timing took {now_s:.0f} s, which leaves no time to train. Give more minutes."
        )
    # Trials will cost about as much as the target allows, which may be far from the baseline.
    usual = min(search.settle_target(), max(state.reachable or ())) / search.cost(baseline)
    _plan_trials(search, budget, search.epoch_s(baseline) * min(max(usual, 0.25), 4), now_s)
    state.phase = "explore"
    return None
