"""A search's second phase: time what the strategy proposes, and train it briefly."""

from functools import cached_property
from math import inf

from search_engine.search.budget import Budget
from search_engine.search.context import CEILING, Context
from search_engine.search.records import Candidate
from search_engine.spaces.base import Choices
from search_engine.strategies import make_strategy
from search_engine.strategies.base import Outcome, Problem, Strategy

# Without a time limit, this many untrained networks for each trial wanted means that the rest cannot be found.
_MOST_MISSES_A_TRIAL = 50
_FAILURES_BEFORE_GIVING_UP = 8


class Explorer:
    def __init__(self, search: Context) -> None:
        self.search, self.candidates, self.state = search, search.candidates, search.state

    @cached_property
    def strategy(self) -> Strategy:
        decisions, config = self.search.setup.space.decisions, self.search.config
        counts, ordered = tuple(len(d.options) for d in decisions), tuple(d.ordered for d in decisions)
        problem = Problem(counts, ordered, self.search.reward)
        return make_strategy(config.strategy, problem, config.seed, self.state.strategy)

    def save_strategy(self) -> None:
        if "strategy" in vars(self):  # it is built only when needed
            self.state.strategy = self.strategy.state()

    def learn(self, candidate: Candidate) -> None:
        """Called with each new result about a candidate."""
        if candidate.wanted and self._is_decided(candidate):
            self._observe(candidate.choices, candidate)

    def advance(self, budget: Budget, now_s: float) -> None:
        state, candidates = self.state, self.candidates
        trials = [c for c in candidates if c.trial_number]
        if len(trials) >= _FAILURES_BEFORE_GIVING_UP and all(c.error for c in trials[:_FAILURES_BEFORE_GIVING_UP]):
            return self.search.end(f"Every training has failed. {trials[0].error}")
        begun, most = len(trials), self.search.config.trials or inf
        ready = sorted(filter(self._is_ready, candidates), key=lambda c: not c.label)
        out_of_time = now_s >= budget.explore_until_s and begun > 0
        while ready and begun < most and not out_of_time and len(candidates.open("trial")) < budget.trainers:
            out_of_time = not self._start_trial(ready.pop(0), begun + 1, budget, now_s)
            begun += not out_of_time
        # Keep a timed network waiting for every other trainer, so that none stands idle.
        waiting = len(ready) + len(candidates.open("measure"))
        idle = budget.trainers - len(candidates.open("trial"))
        while not (out_of_time or state.exhausted) and waiting < min(most - begun, idle + -(-budget.trainers // 2)):
            state.exhausted = not self._propose()
            waiting += 1
        over = out_of_time or begun >= most or (state.exhausted and not any(map(self._is_ready, candidates)))
        if over and not candidates.open("trial", "measure"):
            state.phase = "confirm"
        elif not over and idle and any(map(self._is_ready, candidates)):
            return self.advance(budget, now_s)  # a proposal had been timed already
        return None

    def _start_trial(self, candidate: Candidate, number: int, budget: Budget, now_s: float) -> bool:
        epochs, epoch_s = self.state.trial_epochs or 1, self.search.epoch_s(candidate)
        # Half of a trial may run over: on average, exploring then ends on time.
        if number > 1 and now_s + epoch_s * epochs / 2 > budget.explore_until_s:
            return False
        deadline_s = (budget.explore_until_s + budget.train_until_s(epoch_s)) / 2
        job = self.search.setup.training(candidate, epochs)
        self.candidates.start("trial", self.candidates.update(candidate, trial_number=number), job, deadline_s)
        return True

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
        return Outcome(cost if cost < inf else None, accuracy, taken=candidate.wanted)

    def _observe(self, choices: Choices, candidate: Candidate) -> None:
        cost, accuracy, _ = self._outcome(candidate)
        if cost is not None:
            self.strategy.observe(choices, cost, accuracy)

    def _propose(self) -> bool:
        """Have the strategy's next new network timed. False if there seems to be none left."""
        config, history = self.search.config, {c.choices: self._outcome(c) for c in self.candidates}
        if not config.minutes and len(history) > _MOST_MISSES_A_TRIAL * (config.trials or 1) + 100:
            return False
        for choices, own in self.strategy.attempts(history):
            architecture = self.search.setup.architecture(choices)
            known = self.candidates.find(architecture)
            if not known:
                self.search.measure(self.candidates.add(choices, architecture))
                return True
            if not known.wanted and self._is_trainable(known := self.candidates.update(known, wanted=True)):
                return True
            if own and self._is_decided(known):
                self._observe(choices, known)
        return False
