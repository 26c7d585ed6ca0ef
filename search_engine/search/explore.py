"""A search's second phase: time what the strategy proposes, and train it briefly."""

from functools import cached_property
from math import inf
from statistics import fmean, median

from search_engine.search import rungs
from search_engine.search.budget import Budget
from search_engine.search.context import CEILING, Context
from search_engine.search.cost_predictor import CostPredictor
from search_engine.search.records import Candidate
from search_engine.spaces.base import Choices
from search_engine.strategies import make_strategy
from search_engine.strategies.base import History, Outcome, Problem, Strategy

# Without a time limit, this many untrained networks for each trial wanted means that the rest cannot be found.
_MOST_MISSES_A_TRIAL = 50
_FAILURES_BEFORE_GIVING_UP = 8
# A timing holds up every trainer while it runs, and for about this long while their steps end.
_STOPPING_S = 0.05
_TIMING_SHARE, _MOST_TIMINGS_A_TRIAL = 0.08, 5


class Explorer:
    def __init__(self, search: Context) -> None:
        self.search, self.candidates, self.state = search, search.candidates, search.state
        self._predictor = CostPredictor(search)

    @cached_property
    def strategy(self) -> Strategy:
        space, config = self.search.setup.space, self.search.config
        counts, ordered = zip(*((len(d.options), d.ordered) for d in space.decisions), strict=True)
        baselines = (*(baseline.choices for baseline in space.baselines()), *self.search.setup.one_block_networks())
        problem = Problem(counts, ordered, self.search.reward, baselines, self._predictor.estimate, self.search.reach)
        return make_strategy(config.strategy, problem, config.seed, self.state.strategy)

    def save_strategy(self) -> None:
        if "strategy" in vars(self):  # it is built only when needed
            self.state.strategy = self.strategy.state()

    def learn(self, candidate: Candidate) -> None:
        """Called with each new result about a candidate."""
        if (
            self.strategy.times_first
            and self._is_ready(candidate)
            and not self.search.fits(candidate, self.search.reach)
        ):
            # It could not be recommended. The strategy now knows that, and takes it again only for want of better.
            self.candidates.update(candidate, wanted=False)
        elif candidate.wanted and self._is_decided(candidate):
            self._observe(candidate.choices, candidate)

    def advance(self, budget: Budget, now_s: float) -> None:
        state, candidates = self.state, self.candidates
        trials = [c for c in candidates if c.trial_number]
        if len(trials) >= _FAILURES_BEFORE_GIVING_UP and all(c.error for c in trials[:_FAILURES_BEFORE_GIVING_UP]):
            return self.search.end(f"Every training has failed. {trials[0].error}")
        begun, most = len(trials), self.search.config.trials or inf
        if state.first_rung_in_doubt:
            tested = min(most, max(rungs.TESTED_TRIALS, budget.trainers))
            if begun >= tested and not candidates.open("trial"):
                rungs.check_first_rung(self.search, budget, now_s)
            most = tested if state.first_rung_in_doubt else most
        if candidates.open("rung") and not state.first_rung_in_doubt:
            return self._finish(budget, now_s)
        fits = self.search.fits
        # The baseline goes first, unless it would take the only trial and could not be recommended.
        ready = sorted(filter(self._is_ready, candidates), key=lambda c: (most == 1 and not fits(c), not c.label))
        # However late it is, one network within the target is trained.
        owed = not trials or (any(map(fits, ready)) and not any(map(fits, trials)))
        out_of_time = now_s >= budget.explore_until_s and not owed
        while ready and begun < most and not out_of_time and len(candidates.open("trial")) < budget.trainers:
            candidate = ready.pop(0)
            out_of_time = not owed and self._is_too_late(candidate, budget, now_s)
            if not out_of_time:
                self._start_trial(candidate, begun := begun + 1, budget)
                owed = owed and not fits(candidate) and any(map(fits, ready))
        waiting = len(ready) + sum(candidates[task.candidate].wanted for task in candidates.open("measure"))
        idle = budget.trainers - len(candidates.open("trial"))
        # A strategy that has no shortlist keeps a timed network waiting for every other trainer, so that none idles.
        ahead = 0 if self.strategy.times_first else -(-budget.trainers // 2)
        while not (out_of_time or state.exhausted) and waiting < min(most - begun, idle + ahead):
            state.exhausted = not self._propose(budget)
            waiting += 1
        if self.strategy.times_first and len(trials) < begun < most and not out_of_time:
            self._time_shortlist(budget)
        if begun > len(trials) or out_of_time:
            state.latency_error = self._predictor.latency.error
            state.probabilities = self.strategy.probabilities()
        over = out_of_time or begun >= most or (state.exhausted and not any(map(self._is_ready, candidates)))
        if over and not candidates.open("trial", "measure"):
            if not (state.first_rung_in_doubt and candidates.open("rung")):
                self._finish(budget, now_s)
        elif not over and idle > 0 and any(map(self._is_ready, candidates)):
            return self.advance(budget, now_s)  # a proposal had been timed already
        return None

    def _finish(self, budget: Budget, now_s: float) -> None:
        self.state.first_rung_in_doubt = False
        if not (self.state.in_rungs and rungs.climb(self.search, budget, now_s)):
            self.state.phase = "confirm"

    def _spare_timings(self, budget: Budget) -> int:
        """How many networks may still be timed without a training, within timing's share of the time."""
        space, candidates = self.search.setup.space, list(self.candidates)
        trials = [c for c in candidates if c.trial_number]
        usual = [c for c in candidates if c.label or c.trial][-9:]
        trial_s = median(map(self.search.epoch_s, usual)) * (self.state.trial_epochs or 1)
        held_s = [c.measured.conditions.held_s for c in candidates[-20:] if c.measured and c.measured.conditions]
        timing_s = _STOPPING_S + (fmean(held_s) if held_s else 0.07)
        each = min(_MOST_TIMINGS_A_TRIAL, max(1, _TIMING_SHARE * trial_s / budget.trainers / timing_s))
        surveyed = len(space.extremes()) + len(space.baselines())
        return int(surveyed + each * (len(trials) + 1)) - len(candidates)

    def _time_shortlist(self, budget: Budget) -> None:
        count = min(_MOST_TIMINGS_A_TRIAL, self._spare_timings(budget))
        for choices in self.strategy.shortlist(self._history(), count):
            if not self.candidates.find(architecture := self.search.setup.architecture(choices)):
                self.search.measure(self.candidates.add(choices, architecture, wanted=False))

    def _is_too_late(self, candidate: Candidate, budget: Budget, now_s: float) -> bool:
        # Half of a trial may run over: on average, exploring then ends on time.
        return now_s + self.search.epoch_s(candidate) * (self.state.trial_epochs or 1) / 2 > budget.explore_until_s

    def _start_trial(self, candidate: Candidate, number: int, budget: Budget) -> None:
        epochs, epoch_s = self.state.trial_epochs or 1, self.search.epoch_s(candidate)
        deadline_s = (budget.explore_until_s + budget.train_until_s(epoch_s)) / 2
        job = self.search.setup.training(candidate, epochs)
        self.candidates.start("trial", self.candidates.update(candidate, trial_number=number), job, deadline_s)

    def _is_trainable(self, candidate: Candidate) -> bool:
        wanted = candidate.wanted and not candidate.error and candidate.measured is not None
        return wanted and (bool(candidate.label) or self.search.fits(candidate, CEILING))

    def _is_ready(self, candidate: Candidate) -> bool:
        return self._is_trainable(candidate) and not candidate.trial_number

    def _is_decided(self, candidate: Candidate) -> bool:
        """Whether all that exploring will learn of it is known."""
        return bool(candidate.trial or candidate.error or (candidate.measured and not self._is_trainable(candidate)))

    def _outcome(self, candidate: Candidate) -> Outcome:
        cost, trial = self.search.cost(candidate), candidate.trial
        accuracy = trial.val.value if trial and trial.complete else None
        failed = accuracy is None and (bool(candidate.error) or not self.search.small_enough(candidate))
        return Outcome(cost if cost < inf else None, accuracy, candidate.wanted or bool(candidate.error), failed)

    def _history(self) -> History:
        return {candidate.choices: self._outcome(candidate) for candidate in self.candidates}

    def _observe(self, choices: Choices, candidate: Candidate) -> None:
        cost, accuracy, *_ = self._outcome(candidate)
        if cost is not None:
            self.strategy.observe(choices, cost, accuracy)

    def _propose(self, budget: Budget) -> bool:
        """Have the strategy's next new network timed. False if there seems to be none left."""
        config, history = self.search.config, self._history()
        if not config.minutes and len(history) > _MOST_MISSES_A_TRIAL * (config.trials or 1) + 100:
            return False
        attempts = self.strategy.attempts(history)
        if self.strategy.times_first and self._spare_timings(budget) < -_MOST_TIMINGS_A_TRIAL:
            # Too many proposals have missed the target, so those that are timed already go first.
            timed = {c.choices for c in self.candidates if self.search.fits(c, CEILING)}
            attempts = iter(sorted(attempts, key=lambda attempt: attempt[0] not in timed))
        for choices, own in attempts:
            architecture = self.search.setup.architecture(choices)
            known = self.candidates.find(architecture)
            if not known:
                self.search.measure(self.candidates.add(choices, architecture))
                return True
            if not known.wanted:
                known = self.candidates.update(known, wanted=True)
                if not self._is_decided(known):
                    return True
            if own and self._is_decided(known):
                self._observe(choices, known)
        return False
