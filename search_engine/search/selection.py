"""Which trials deserve more training. Each function compares them on one rung, counted from zero."""

from collections.abc import Sequence

from search_engine.search.context import CEILING, MUCH_CHEAPER, Context
from search_engine.search.pareto import pareto_front
from search_engine.search.records import Candidate


def best_first(search: Context, trials: Sequence[Candidate], rung: int) -> list[Candidate]:
    """Those within the target."""
    return sorted(
        filter(search.fits, trials), key=lambda c: (-c.rungs[rung].val.value, c.rungs[rung].val.loss, search.cost(c))
    )


def choose_finalists(search: Context, trials: Sequence[Candidate], rung: int) -> list[Candidate]:
    """The best trial within the target, the baseline, and then by turns a much cheaper one and a runner-up."""
    cost, count = search.cost, search.config.finalists
    if not (fitting := best_first(search, trials, rung)):
        return [min(trials, key=cost)]
    baselines = [trial for trial in trials if trial.label and search.fits(trial, CEILING)]
    favourites = [trial for number in search.state.favourites for trial in trials if trial.number == number]
    chosen = dict(list({trial.number: trial for trial in [fitting[0], *baselines, *favourites]}.items())[:count])
    front = pareto_front(fitting, cost, lambda trial: trial.rungs[rung].val.value)
    for turn in range(count - len(chosen)):
        if not (rest := [trial for trial in fitting if trial.number not in chosen]):
            break
        costs = sorted(map(cost, filter(search.fits, chosen.values())))
        # At first from the dearest, since the best short training may itself be a cheap network's.
        limit = MUCH_CHEAPER * (costs[-1] if turn == 0 else costs[0])
        below = [trial for trial in front if cost(trial) < costs[0]]
        cheaper = [trial for trial in below if cost(trial) <= limit][-1:] or below[:1]
        finalist = cheaper[0] if cheaper and turn % 2 == 0 else rest[0]
        chosen[finalist.number] = finalist
    return list(chosen.values())
