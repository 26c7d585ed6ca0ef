"""Exploring for LLR-NAS: train a few networks of about the target's cost, and fine-tune every trial from the best."""

from dataclasses import replace
from functools import cached_property
from math import ceil, inf, log
from typing import cast

import numpy as np

from search_engine.search.budget import Budget
from search_engine.search.context import CEILING
from search_engine.search.explore import Explorer
from search_engine.search.records import Candidate
from search_engine.strategies.llr import Llr, Neighbourhood

# Candidates for the MasterNet are drawn and timed to cost about this share of the target, and at most that one.
_AIM, _MOST = 0.9, 1.1
_DRAWN, _TIMED_FOR_EACH = 200, 2
_MASTER_LENGTH = 2
# Of the time for exploring, or of the trials: when the masters must end, and when the selection must begin.
_MASTERS_SHARE, _VARIANTS_SHARE = 0.5, 0.75


class LlrExplorer(Explorer):
    @cached_property
    def _around(self) -> Neighbourhood:
        search = self.search
        return Neighbourhood(search.setup.space.decisions, self._master.choices, search.config.llr)

    @property
    def _master(self) -> Candidate:
        return self.candidates[self.state.master or 0]

    def learn(self, candidate: Candidate) -> None:
        missed = self.state.master and self._is_ready(candidate) and not self.search.fits(candidate)
        if missed and not candidate.label and self._around.selected([candidate.choices]):
            self.candidates.update(candidate, wanted=False)  # a variant teaches the fit; this one could only lose

    def _is_trainable(self, candidate: Candidate) -> bool:
        if candidate.wanted and not candidate.error and self.search.small_enough(candidate):
            # A user's own MasterNet may be far past the target.
            return self.search.cost(candidate) <= CEILING * self.search.cost(self._master) or (
                super()._is_trainable(candidate)
            )
        return super()._is_trainable(candidate)

    def advance(self, budget: Budget, now_s: float) -> None:
        if not self.state.master:
            self._seek_master(budget, now_s)
        if not self.state.master:
            return
        for candidate in (c for c in self.candidates if c.wanted and not c.start_weights):
            self._pass_on_weights(candidate)
        begun, strategy = sum(bool(c.trial_number) for c in self.candidates), cast(Llr, self.strategy)
        strategy.neighbourhood = self._around
        strategy.hurry = max(now_s / budget.explore_until_s, begun / (self.search.config.trials or inf)) >= (
            _VARIANTS_SHARE
        )
        super().advance(budget, now_s)
        if self.state.phase == "confirm":
            self._conclude()

    def _pass_on_weights(self, candidate: Candidate) -> None:
        source, cut_from = candidate if candidate.primer else self._master, self.search.setup.space.pretrained
        if source.primer and cut_from(candidate.choices) == cut_from(source.choices):
            self.candidates.update(candidate, start_weights=source.primer.weights)
        else:
            self.candidates.update(candidate, wanted=False)

    def _conclude(self) -> None:
        history, numbers = self._history(), {c.choices: c.number for c in self.candidates}
        best: dict[float, int] = {}
        winners = self._around.winners(history, self.state.target or inf)
        for winner in winners:
            best.setdefault(winner.budget, numbers[winner.choices])
        self.state.favourites = list(dict.fromkeys([*best.values(), *(numbers[w.choices] for w in winners)]))
        self.state.caveats = self._around.fit(history).caveats()

    def _seek_master(self, budget: Budget, now_s: float) -> None:
        search, state, candidates = self.search, self.state, self.candidates
        if not state.masters:
            baseline = next(c for c in candidates if c.label)
            state.masters = dict.fromkeys([baseline.number, *self._time_rivals(baseline)])
        if candidates.open("measure", "primer"):
            return None
        masters = [c for number in state.masters if not (c := candidates[number]).error]
        if masters and not any(c.primer for c in masters):
            return self._train_masters(masters, budget, now_s)
        if not (scores := {c.number: c.primer.val for c in masters if c.primer}):
            return search.end(f"Every training has failed. {candidates[next(iter(state.masters))].error}")
        near = [c for c in masters if search.fits(c, _MOST)] or [min(masters, key=search.cost)]
        master = max(near, key=lambda c: (scores[c.number].value, -scores[c.number].loss))
        state.masters |= {number: score.value for number, score in scores.items()}
        state.master = candidates.update(master, wanted=True, title="MasterNet").number
        return self._fit_trials_to_time(budget, now_s)

    def _fit_trials_to_time(self, budget: Budget, now_s: float) -> None:
        """A fit needs all its variants, so their fine-tuning is as short as that takes."""
        config, primer = self.search.config, self._master.primer
        if config.minutes and not config.trial_epochs and primer:
            wanted = ceil(max(1, len(self._around.blocks)) * config.llr.variants / _VARIANTS_SHARE)
            planned = replace(budget, config=config.replace(trials=min(wanted, config.trials or wanted)))
            self.state.trial_epochs = min(self.state.trial_epochs or inf, planned.trial_epochs(primer.epoch_s, now_s))

    def _time_rivals(self, baseline: Candidate) -> list[int]:
        """Random networks at the baseline's resolution that are likely to cost what a MasterNet should."""
        search, problem = self.search, self.strategy.problem
        count = _TIMED_FOR_EACH * (search.config.llr.masters - 1)
        if not (count and problem.estimate):
            return []
        around = Neighbourhood(search.setup.space.decisions, baseline.choices, search.config.llr)
        drawn = np.random.default_rng(search.config.seed).integers(
            problem.option_counts, size=(_DRAWN, len(baseline.choices))
        )
        networks = list(map(tuple, around.at_resolution(drawn, around.resolutions[0]).tolist()))
        costs = {c: cost for c, cost in zip(networks, problem.estimate(networks), strict=True) if cost > 0}
        numbers: list[int] = []
        for choices in sorted(costs, key=lambda choices: self._miss(costs[choices])):
            if len(numbers) < count and not self.candidates.find(architecture := search.setup.architecture(choices)):
                search.measure(candidate := self.candidates.add(choices, architecture, wanted=False))
                numbers.append(candidate.number)
        return numbers

    def _miss(self, cost: float) -> float:
        return abs(log(cost / _AIM / (self.state.target or cost)))

    def _train_masters(self, timed: list[Candidate], budget: Budget, now_s: float) -> None:
        search, settings = self.search, self.search.config.llr
        eligible = [c for c in timed if c.label or search.fits(c, _MOST)]
        masters = sorted(eligible, key=lambda c: (not c.label, self._miss(search.cost(c))))[: settings.masters]
        self.state.masters = dict.fromkeys(c.number for c in masters)
        epochs = settings.master_epochs or _MASTER_LENGTH * (self.state.trial_epochs or 1)
        waves = -(-len(masters) // budget.trainers)
        for at, candidate in enumerate(masters):
            share = _MASTERS_SHARE * (at // budget.trainers + 1) / waves
            deadline_s = now_s + share * max(budget.explore_until_s - now_s, 0)
            self.candidates.start("primer", candidate, search.setup.training(candidate, epochs), deadline_s)
