"""Bayesian optimisation of the front, with cost known before training."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from search_engine.strategies.base import Choices, History, Problem, Strategy
from search_engine.strategies.outlook import Outlook

# The whole front's budgets come from a uniform sample, of which the first are timed.
_SAMPLE, _SAMPLE_TIMED = 3000, 200
# The climb towards promising networks: its rounds, and the parents and children of each.
_ROUNDS, _PARENTS, _CHILDREN = 3, 20, 250
_ESTIMATED_A_ROUND = 10
# The kernel is fitted again when the trials have grown by this factor.
_REFIT_GROWTH = 1.15


class Auto(Strategy):
    times_first = True

    def __init__(self, problem: Problem, seed: int) -> None:
        super().__init__(problem, seed)
        self._settings: list[float] = []
        self._fitted_trials = 0

    @cached_property
    def _sample(self) -> np.ndarray:
        counts = self.problem.option_counts
        return np.random.default_rng(self.seed).integers(counts, size=(_SAMPLE, len(counts)))

    def propose(self, history: History) -> Choices:
        return next(self.attempts(history))[0]

    def attempts(self, history: History) -> Iterator[tuple[Choices, bool]]:
        outlook = self._outlook(history)
        timed = [choices for choices, outcome in history.items() if not outcome.taken]
        gains = dict(zip(timed, outlook.gains(timed), strict=True))
        # A shortlist has usually been timed just now. Without one that promises anything, look further.
        if self.problem.estimate or max(gains.values(), default=0) < 1e-6:
            gains |= self._climb(outlook, history)
        ranked = _ranked(gains) or [self.uniform()]
        return chain(((choices, True) for choices in ranked), self.variations(ranked[0]))

    def shortlist(self, history: History, count: int) -> list[Choices]:
        if count < 1:
            return []
        sample = [] if self.problem.reward.target else _listed(self._sample[:_SAMPLE_TIMED])
        untimed = [choices for choices in dict.fromkeys(sample) if choices not in history]
        return (untimed or _ranked(self._climb(self._outlook(history), history)))[:count]

    def _outlook(self, history: History) -> Outlook:
        outlook = Outlook(self.problem, history, self._sample)
        if refit := outlook.trials >= max(3, _REFIT_GROWTH * self._fitted_trials):
            self._fitted_trials = outlook.trials
        self._settings = outlook.fit(self._settings, refit)
        return outlook

    def _climb(self, outlook: Outlook, history: History) -> dict[Choices, float]:
        """Promising new networks with their gains, bred from the front's trials, the baselines and each other."""
        rng = self.generator()
        gains: dict[Choices, float] = {}
        estimated: dict[Choices, float] = {}
        parents = [*outlook.leaders, *outlook.cheapest, *self.problem.baselines] or [self.uniform()]
        strangers = rng.integers(self.problem.option_counts, size=(_CHILDREN, len(parents[0])))
        pool = [*self.problem.baselines, *_listed(strangers), *self._children(parents, rng)]
        for _ in range(_ROUNDS):
            new = [choices for choices in dict.fromkeys(pool) if choices not in history and choices not in gains]
            gains |= zip(new, outlook.gains(new), strict=True)
            if self.problem.estimate and gains:
                # Only the best are worth building a graph for. What it says of them corrects the rough model too.
                best = [choices for choices in _ranked(gains) if choices not in estimated][:_ESTIMATED_A_ROUND]
                costs = dict(zip(best, self.problem.estimate(best), strict=True))
                estimated |= costs
                outlook.learn_costs({choices: cost for choices, cost in costs.items() if cost > 0})
                kept = [choices for choices in gains if estimated.get(choices, 1) > 0]
                gains = dict(zip(kept, outlook.gains(kept), strict=True))
            pool = self._children([*_ranked(gains)[:_PARENTS], *outlook.leaders] or parents, rng)
        return {choices: gain for choices, gain in gains.items() if estimated.get(choices, 0) > 0} or gains

    def _children(self, parents: list[Choices], rng: np.random.Generator) -> list[Choices]:
        """Each differs from a parent in a few choices. A size mostly moves to the next one up or down."""
        counts, rows = np.array(self.problem.option_counts), np.arange(_CHILDREN)
        children = np.array(parents)[rng.integers(len(parents), size=_CHILDREN)]
        changes, free = rng.geometric(0.5, _CHILDREN), np.flatnonzero(counts > 1)
        for change in range(changes.max() if len(free) else 0):
            at = rng.choice(free, _CHILDREN)
            old = children[rows, at]
            step = rng.choice([-1, 1], _CHILDREN) * rng.geometric(0.7, _CHILDREN)
            new = np.where(
                np.array(self.problem.ordered)[at], old + step, (old + rng.integers(1, counts[at])) % counts[at]
            )
            children[rows, at] = np.where(change < changes, new.clip(0, counts[at] - 1), old)
        return _listed(children)

    def state(self) -> dict[str, Any]:
        return {**super().state(), "settings": self._settings, "fitted_trials": self._fitted_trials}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._settings, self._fitted_trials = state.get("settings", []), state.get("fitted_trials", 0)


def _listed(networks: np.ndarray) -> list[Choices]:
    return list(map(tuple, networks.tolist()))


def _ranked(gains: dict[Choices, float]) -> list[Choices]:
    return sorted(gains, key=gains.__getitem__, reverse=True)
