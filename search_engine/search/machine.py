"""The search as a state machine. Every decision is made here; executors only run jobs and save what changes.

survey    time the reference and the space's extremes, and learn the pace of training
explore   time what the strategy proposes, and train it briefly
confirm   time the would-be finalists again
final     train the finalists at length
export    export the recommended one
"""

from collections.abc import Iterable
from functools import cached_property
from math import inf
from statistics import median

from search_engine.datasets.dataset import DatasetInfo
from search_engine.export.spec import Exported
from search_engine.jobs import Failed, Result
from search_engine.latency.spec import Measured
from search_engine.search.budget import Budget, training_work
from search_engine.search.config import SearchConfig
from search_engine.search.ledger import Ledger
from search_engine.search.pareto import choose_finalists
from search_engine.search.records import Candidate, SearchState, Task
from search_engine.search.setup import Setup
from search_engine.spaces.base import Choices
from search_engine.strategies import make_strategy
from search_engine.strategies.base import Outcome, Problem, Strategy
from search_engine.strategies.reward import Reward
from search_engine.training.spec import Pace, PaceJob, Trained

# A network that costs more than this many targets is timed but not trained: it is too far out to steer by.
CEILING = 2.0
# Without a time limit, this many such networks for each trial wanted means that the rest cannot be found.
_MOST_MISSES_A_TRIAL = 50
_FAILURES_BEFORE_GIVING_UP = 8
REFERENCE = 1


class Search:
    """Call `ask` for jobs and `tell` with their results, in any order. Its snapshot and candidates restore it."""

    def __init__(
        self,
        config: SearchConfig,
        data: DatasetInfo,
        state: SearchState | None = None,
        candidates: Iterable[Candidate] = (),
    ) -> None:
        self.setup = Setup(config, data)
        self.config = self.setup.config
        self.state = state or SearchState()
        self.candidates = Ledger(self.state, candidates)

    @property
    def finished(self) -> bool:
        return self.state.phase in ("done", "failed")

    @property
    def reward(self) -> Reward:
        return self.config.reward.model_copy(update={"target": self.state.target})

    @cached_property
    def strategy(self) -> Strategy:
        decisions = self.setup.space.decisions
        counts, ordered = tuple(len(d.options) for d in decisions), tuple(d.ordered for d in decisions)
        problem = Problem(counts, ordered, self.reward)
        return make_strategy(self.config.strategy, problem, self.config.seed, self.state.strategy)

    def ask(self, trainers: int, now_s: float) -> list[Task]:
        """New tasks, enough to keep this many trainers busy. `now_s` is how long the search has run."""
        budget = Budget(self.config, self.setup.data, max(1, trainers))
        phases = {
            "survey": self._survey,
            "explore": self._explore,
            "confirm": self._confirm,
            "final": self._final,
            "export": self._export,
        }
        phase = None
        while phase != self.state.phase and not self.finished:
            phase = self.state.phase
            phases[phase](budget, now_s)
        return self.candidates.take_new_tasks()

    def snapshot(self) -> SearchState:
        """The state to save, together with `candidates.take_changed()` and the tasks just asked for."""
        if "strategy" in vars(self):  # it is built only when needed
            self.state.strategy = self.strategy.state()
        return self.state

    def tell(self, task_id: int, result: Result, now_s: float) -> None:
        """A result that was told before is ignored."""
        if not (task := self.state.open_tasks.pop(task_id, None)):
            return
        candidate = self.candidates[task.candidate]
        match result:
            case Failed():
                changes: dict[str, object] = {"error": result.reason}
            case Measured():
                again = candidate.measured is not None
                changes = {"measured": result, "latency_ms": result.latency_ms, "confirmed": again}
            case Pace():
                self.state.seconds_per_work = result.epoch_s / training_work(candidate.architecture)
                return
            case Trained():
                changes = {task.step: result}
            case Exported():
                changes = {"exported": result}
        if task.step == "trial":
            changes["finished_s"] = now_s
        candidate = self.candidates.update(candidate, **changes)
        if self.state.phase == "explore" and candidate.wanted and self._is_decided(candidate):
            self._observe(candidate.choices, candidate)

    def _cost(self, candidate: Candidate) -> float:
        return candidate.cost(self.config.reward.cost)

    def _fits(self, candidate: Candidate, targets: float = 1) -> bool:
        return self._cost(candidate) <= targets * (self.state.target or inf)

    def _is_trainable(self, candidate: Candidate) -> bool:
        wanted = candidate.wanted and not candidate.error and candidate.measured is not None
        return wanted and (bool(candidate.label) or self._fits(candidate, CEILING))

    def _is_decided(self, candidate: Candidate) -> bool:
        """Whether all that exploring will learn of it is known."""
        return bool(candidate.trial or candidate.error or (candidate.measured and not self._is_trainable(candidate)))

    def _observe(self, choices: Choices, candidate: Candidate) -> None:
        if self._cost(candidate) < inf:
            self.strategy.observe(choices, self._cost(candidate), self._outcome(candidate).accuracy)

    def _outcome(self, candidate: Candidate) -> Outcome:
        cost, trial = self._cost(candidate), candidate.trial
        accuracy = trial.val.value if trial and trial.complete else None
        return Outcome(cost if cost < inf else None, accuracy, taken=candidate.wanted)

    def _measure(self, candidate: Candidate, thorough: bool = False) -> None:
        self.candidates.start("measure", candidate, self.setup.measurement(candidate, thorough))

    def _end(self, failure: str = "") -> None:
        self.state.phase = "failed" if failure else "done"
        self.state.message = failure or self.state.message
        self.state.open_tasks.clear()

    def _survey(self, budget: Budget, now_s: float) -> None:
        state, space = self.state, self.setup.space
        if not state.tasks_made:
            for label, choices in [space.reference, *(("", choices) for choices in space.extremes())]:
                architecture = self.setup.architecture(choices)
                if not self.candidates.find(architecture):
                    candidate = self.candidates.add(choices, architecture, label=label, wanted=bool(label))
                    self._measure(candidate, thorough=bool(label))
        if self.candidates.open("measure", "pace"):
            return None
        reference = self.candidates[REFERENCE]
        if reference.error:
            return self._end(f"The reference network failed: {reference.error}")
        surveyed = sorted((c for c in self.candidates if not c.error), key=self._cost)
        state.reachable = self._cost(surveyed[0]), self._cost(surveyed[-1])
        state.target = self.config.reward.target or self._cost(reference)
        if not self._fits(surveyed[0]):
            low, high, target = map(self.reward.show, (*state.reachable, state.target))
            return self._end(
                f"The target of {target} is out of reach: the networks in this space take from {low} to {high}. "
                "Raise the target, or choose a smaller space."
            )
        if state.seconds_per_work is None:
            return self.candidates.start("pace", reference, PaceJob(training=self.setup.training(reference, epochs=1)))
        if not self._fits(reference):
            self.candidates.update(surveyed[0], wanted=True)  # so that something within the target is surely trained
        # Trials will cost about as much as the target allows, which may be far from the reference.
        usual = min(state.target, state.reachable[1]) / self._cost(reference)
        state.trial_epochs = budget.trial_epochs(self._epoch_s(reference) * min(max(usual, 0.25), 4), now_s)
        state.phase = "explore"
        return None

    def _epoch_s(self, candidate: Candidate) -> float:
        if candidate.trial:
            return candidate.trial.epoch_s
        latest = [c for c in self.candidates if c.trial][-9:]
        paces = [self._epoch_s(c) / training_work(c.architecture) for c in latest]
        return training_work(candidate.architecture) * median(paces or [self.state.seconds_per_work or 0])

    def _explore(self, budget: Budget, now_s: float) -> None:
        state, epochs = self.state, self.state.trial_epochs or 1
        trials = [c for c in self.candidates if c.trial_number]
        if len(trials) >= _FAILURES_BEFORE_GIVING_UP and all(c.error for c in trials[:_FAILURES_BEFORE_GIVING_UP]):
            return self._end(f"Every training has failed. {trials[0].error}")
        begun, most = len(trials), self.config.trials or inf
        ready = [c for c in self.candidates if self._is_trainable(c) and not c.trial_number]
        out_of_time = now_s >= budget.explore_until_s and begun > 0
        while ready and begun < most and not out_of_time and len(self.candidates.open("trial")) < budget.trainers:
            candidate = ready.pop(0)
            epoch_s = self._epoch_s(candidate)
            # Half of a trial may run over: on average, exploring then ends on time.
            out_of_time = begun > 0 and now_s + epoch_s * epochs / 2 > budget.explore_until_s
            if not out_of_time:
                begun += 1
                deadline_s = (budget.explore_until_s + budget.train_until_s(epoch_s)) / 2
                job = self.setup.training(candidate, epochs)
                self.candidates.start("trial", self.candidates.update(candidate, trial_number=begun), job, deadline_s)
        # Keep a timed network waiting for each trainer, so that none stands idle.
        waiting = len(ready) + len(self.candidates.open("measure"))
        idle = budget.trainers - len(self.candidates.open("trial"))
        while not (out_of_time or state.exhausted) and waiting < min(most - begun, idle + -(-budget.trainers // 2)):
            state.exhausted = not self._propose()
            waiting += 1
        over = out_of_time or begun >= most or (state.exhausted and not ready)
        if over and not self.candidates.open("trial", "measure"):
            state.phase = "confirm"
        elif not state.open_tasks:
            return self._explore(budget, now_s)  # the proposals were timed already
        return None

    def _propose(self) -> bool:
        """Have the strategy's next new network timed. False if there seems to be none left."""
        history = {c.choices: self._outcome(c) for c in self.candidates}
        if not self.config.minutes and len(history) > _MOST_MISSES_A_TRIAL * (self.config.trials or 1) + 100:
            return False
        for choices, own in self.strategy.attempts(history):
            architecture = self.setup.architecture(choices)
            known = self.candidates.find(architecture)
            if not known:
                self._measure(self.candidates.add(choices, architecture))
                return True
            if not known.wanted and self._is_trainable(self.candidates.update(known, wanted=True)):
                return True
            if own and self._is_decided(known):
                self._observe(choices, known)
        return False

    def _confirm(self, budget: Budget, now_s: float) -> None:
        state, reference = self.state, self.candidates[REFERENCE]
        if state.open_tasks:
            return None
        trials = [c for c in self.candidates if c.trial and not c.error]
        if not trials:
            return self._end(f"Every training has failed. {reference.error}")
        target = state.target = self.config.reward.target or self._cost(reference)
        baselines = [c for c in trials if c.label and self._fits(c, CEILING)]
        finalists = choose_finalists(
            trials, baselines[-1] if baselines else None, self.config.reward.cost, target, self.config.finalists
        )
        # A new measurement may move one of them out, and another in.
        if doubtful := [c for c in finalists if not c.confirmed]:
            for candidate in doubtful:
                self._measure(candidate, thorough=True)
            return None
        finalists.sort(key=self._epoch_s, reverse=True)
        epochs, deadlines_s = budget.final_plan([self._epoch_s(c) for c in finalists], now_s)
        state.finalists, state.phase = [c.number for c in finalists], "final"
        # Restarting from a cooled-down network sets it back at first, so only a longer training is worth it.
        if self.config.final_epochs or epochs > (state.trial_epochs or 0):
            state.final_epochs = epochs
            for candidate, deadline_s in zip(finalists, deadlines_s, strict=True):
                self.candidates.start("final", candidate, self.setup.training(candidate, epochs), deadline_s)
        return None

    def _final(self, budget: Budget, now_s: float) -> None:
        state = self.state
        if state.open_tasks:
            return None
        finalists = [self.candidates[number] for number in state.finalists]
        fitting = [c for c in finalists if self._fits(c)]
        if not fitting:
            nearest = self.reward.show(min(map(self._cost, finalists)))
            state.message = f"No finalist is within {self.reward.show(state.target or 0)}; the nearest takes {nearest}."
            return self._end()
        # One whose long training failed still has its short one, but comes after all that have both.
        best = max(fitting, key=lambda c: (bool(c.final), c.trained.val.value if c.trained else 0, -self._cost(c)))
        state.recommended, state.phase = best.number, "export"
        assert best.trained
        return self.candidates.start("export", best, self.setup.export(best, best.trained))

    def _export(self, budget: Budget, now_s: float) -> None:
        if not self.state.open_tasks:
            best = self.candidates[self.state.recommended or REFERENCE]
            self._end("" if best.exported else f"The recommended model could not be exported: {best.error}")
