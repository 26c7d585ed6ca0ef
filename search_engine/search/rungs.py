"""Rungs: the promising trials go on from their weights, three times as long each time, and the rest stop."""

from collections.abc import Sequence
from itertools import chain
from math import isnan

from search_engine.search.budget import RUNG_GROWTH, Budget
from search_engine.search.context import Context
from search_engine.search.pareto import pareto_front
from search_engine.search.records import Candidate, Rung
from search_engine.search.selection import best_first, choose_finalists
from search_engine.training.spec import Trained

_KEPT_SHARE = 0.25
# A rung must have this many more networks than there are finalists, or it decides nothing.
_SPARE = 2
# The first trials of a long search all go on, to test the first rung. It is weak below this Kendall's tau.
TESTED_TRIALS, _WEAK = 10, 0.5
_LEAST_PAIRS = 4


def is_worth_it(search: Context, trials: float) -> bool:
    return trials * _KEPT_SHARE >= search.config.finalists + _SPARE


def _agreement(pairs: Sequence[tuple[Trained, Trained]]) -> float | None:
    scores = [(before.val.value, after.val.value) for before, after in pairs if before.complete and after.complete]
    if len(scores) < _LEAST_PAIRS:
        return None
    from scipy.stats import kendalltau  # slow to import

    tau = float(kendalltau(*zip(*scores, strict=True)).statistic)
    return None if isnan(tau) else round(tau, 3)


def record(search: Context) -> None:
    """Write down how well each rung has predicted the next. The finalists' training is the last."""
    trials = [c for c in search.candidates if c.trial]
    steps = [[(c.rungs[at], c.rungs[at + 1 :]) for c in trials if len(c.rungs) > at] for at in range(_height(trials))]
    search.state.rungs = [rung for rung in search.state.rungs if rung.dropped]
    for members in steps:
        pairs = [(own, later[0]) for own, later in members if later]
        if members is steps[-1]:
            pairs = [(c.rungs[-1], c.final) for c in trials if c.final and c.final.weights != c.rungs[-1].weights]
        epochs = max(own.epochs for own, _ in members)
        search.state.rungs.append(Rung(epochs=epochs, networks=len(members), went_on=len(pairs), tau=_agreement(pairs)))


def _height(trials: Sequence[Candidate]) -> int:
    return max((len(c.rungs) for c in trials), default=0)


def _added_epochs(search: Context, rung: int) -> float:
    """What takes a trial to this rung, counted from zero, from the one below."""
    return round((search.state.trial_epochs or 1) * (RUNG_GROWTH - 1) * RUNG_GROWTH ** (rung - 1), 6)


def _promote(search: Context, budget: Budget, chosen: Sequence[Candidate], rung: int, now_s: float, end: float) -> bool:
    """Start those that there is a trainer and time for. True while any is under way."""
    busy, epochs = {task.candidate for task in search.candidates.open("rung")}, _added_epochs(search, rung)
    for candidate in (c for c in chosen if len(c.rungs) == rung and c.number not in busy):
        if len(busy) >= budget.trainers or now_s + search.epoch_s(candidate) * epochs / 2 > end:
            continue
        deadline_s = (end + budget.train_until_s(search.epoch_s(candidate))) / 2
        search.candidates.start("rung", candidate, search.setup.training(candidate, epochs), deadline_s)
        busy.add(candidate.number)
    return any(len(search.candidates[number].rungs) == rung for number in busy)


def check_first_rung(search: Context, budget: Budget, now_s: float) -> None:
    """Take the first trials to the second rung. If the first did not predict it, all trials become that long."""
    trials = [c for c in search.candidates if c.trial and not c.error]
    if _promote(search, budget, trials, 1, now_s, budget.explore_until_s):
        return
    search.state.first_rung_in_doubt = False
    record(search)
    first = search.state.rungs[0] if trials else None
    if first and first.went_on == first.networks and first.tau is not None and first.tau < _WEAK:
        for candidate in trials:
            search.candidates.update(candidate, trial=candidate.promoted[0], promoted=(), exported=None)
        search.state.trial_epochs = round(RUNG_GROWTH * (search.state.trial_epochs or 1), 6)
        search.state.rungs = [first.replace(dropped=True)]
        record(search)


def _most_promising(search: Context, trials: Sequence[Candidate], rung: int) -> list[Candidate]:
    """Those that would be finalists now, and then by turns the most accurate and the nearest to the front."""

    def accuracy(candidate: Candidate) -> float:
        return candidate.rungs[rung].val.value

    fitting = best_first(search, trials, rung)
    front = pareto_front(fitting, search.cost, accuracy)

    def shortfall(candidate: Candidate) -> float:
        return max(accuracy(c) for c in front if search.cost(c) <= search.cost(candidate)) - accuracy(candidate)

    turns = chain.from_iterable(zip(sorted(fitting, key=shortfall), fitting, strict=True))
    return list({c.number: c for c in chain(choose_finalists(search, trials, rung), turns)}.values())


def climb(search: Context, budget: Budget, now_s: float) -> bool:
    """Work through the rungs, once exploring is over. False when they are done."""
    members = [c for c in search.candidates if c.can_go_on]
    counts = [float(len(members))]
    while is_worth_it(search, counts[-1]):
        counts.append(counts[-1] * _KEPT_SHARE)
    # There is time set aside for one rung, even if the trials were fewer than planned.
    counts = counts[1:] or [search.config.finalists + _SPARE]
    if search.state.finalists:  # after an extension, new finalists must start from the rung that the earlier ones did
        counts = (counts + counts[-1:] * search.state.top_rung)[: search.state.top_rung]
    for rung, count in enumerate(counts, 1):
        if len(members) <= search.config.finalists:
            break
        chosen = _most_promising(search, members, rung - 1)[
            : max(round(count), min(budget.trainers, len(members) // 2))
        ]
        if _promote(search, budget, chosen, rung, now_s, budget.rung_until_s(rung / len(counts))):
            return True
        members = [c for c in chosen if len(c.rungs) > rung]
        record(search)
        if len(members) < min(search.config.finalists, len(chosen)):
            break
        search.state.top_rung = max(rung, search.state.top_rung)
    return False
