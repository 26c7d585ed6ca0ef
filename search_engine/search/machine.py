"""The search as a state machine. Its phases make every decision; executors only run jobs and save what changes."""

from collections.abc import Iterable

from search_engine.datasets.dataset import DatasetInfo
from search_engine.export.spec import Exported
from search_engine.jobs import Failed, Result
from search_engine.latency.spec import Measured
from search_engine.search.budget import Budget, training_work
from search_engine.search.config import SearchConfig
from search_engine.search.context import Context
from search_engine.search.explorers import explorer_for
from search_engine.search.finals import confirm, final, start_export
from search_engine.search.records import Candidate, SearchState, Task
from search_engine.search.setup import Setup
from search_engine.search.survey import survey
from search_engine.training.spec import Pace, Trained


class Search(Context):
    """Call `ask` for jobs and `tell` with their results, in any order. Its snapshot and candidates restore it."""

    def __init__(
        self,
        config: SearchConfig,
        data: DatasetInfo,
        state: SearchState | None = None,
        candidates: Iterable[Candidate] = (),
    ) -> None:
        super().__init__(Setup(config, data), state or SearchState(), candidates)
        self._explorer = explorer_for(self)

    @property
    def finished(self) -> bool:
        return self.state.phase in ("done", "failed")

    def ask(self, trainers: int, now_s: float) -> list[Task]:
        """New tasks, enough to keep this many trainers busy. `now_s` is how long the search has run."""
        slowest_ms = max((c.latency_ms or 0 for c in self.candidates if c.trial_number), default=0)
        phase = None
        while phase != self.state.phase:
            state = self.state
            budget = Budget(
                self.config, self.setup.data, max(1, trainers), state.explore_until_s, slowest_ms, state.in_rungs
            )
            match phase := self.state.phase:
                case "survey":
                    survey(self, budget, now_s)
                case "explore":
                    # The baseline is exported at once, so that there is a usable model long before the end.
                    for baseline in (c for c in self.candidates if c.label and self.fits(c)):
                        start_export(self, baseline, budget.export_until_s(now_s))
                    self._explorer.advance(budget, now_s)
                case "confirm":
                    confirm(self, budget, now_s)
                case "final":
                    final(self, budget, now_s)
        return self.candidates.take_new_tasks()

    def snapshot(self) -> SearchState:
        """The state to save, together with `candidates.take_changed()` and the tasks just asked for."""
        self._explorer.save_strategy()
        return self.state

    def tell(self, task_id: int, result: Result, now_s: float) -> None:
        """A result that was told before is ignored."""
        if not (task := self.state.open_tasks.pop(task_id, None)):
            return
        candidate = self.candidates[task.candidate]
        changes: dict[str, object] = {"finished_s": now_s} if task.step == "trial" else {}
        match result:
            case Failed():
                changes["error"] = result.reason
            case Measured():
                changes |= {"measured": result, "latency_ms": result.latency_ms, "confirmed": bool(candidate.measured)}
            case Pace():
                self.state.seconds_per_work = result.epoch_s / training_work(candidate.architecture)
            case Trained() if task.step == "rung":
                changes["promoted"] = (*candidate.promoted, result.after(candidate.rungs[-1]))
            case Trained():
                # A final training counts from the trial, so it takes in the rungs between them.
                for rung in candidate.promoted:
                    if task.job.kind == "train" and rung.weights == task.job.parent:
                        result = result.after(rung.since(candidate.rungs[0]))
                changes |= {task.step: result, "exported": None}
            case Exported():
                changes["exported"] = result
        candidate = self.candidates.update(candidate, **changes)
        if self.state.phase == "explore" and task.step not in ("rung", "export"):
            self._explorer.learn(candidate)
