"""A search as its readers see it: one flat row for each network, and the conclusion in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from search_engine.architecture.network import describe
from search_engine.schema import Spec
from search_engine.search.config import SearchConfig
from search_engine.search.records import Candidate, Phase, SearchState
from search_engine.strategies.reward import Cost, Reward
from search_engine.training.spec import Trained

Status = Literal["timing", "timed", "training", "trained", "finalist", "failed"]
ACTIVITIES: dict[Phase, str] = {
    "survey": "Timing the baselines",
    "explore": "Training candidates",
    "confirm": "Timing the finalists again",
    "final": "Training the finalists at length",
    "done": "Done",
    "failed": "Failed",
}


def format_epochs(epochs: float) -> str:
    return f"{epochs:g} epoch{'' if epochs == 1 else 's'}"


class Score(Spec):
    """Accuracies run from 0 to 1. The intervals are at 95%."""

    val_accuracy: float
    val_interval: tuple[float, float]
    test_accuracy: float
    test_interval: tuple[float, float]
    epochs: float
    complete: bool

    @classmethod
    def of(cls, trained: Trained) -> "Score":
        return cls(
            val_accuracy=trained.val.value,
            val_interval=trained.val.interval,
            test_accuracy=trained.test.value,
            test_interval=trained.test.interval,
            epochs=trained.epochs,
            complete=trained.complete,
        )


class Row(Spec):
    """`trial` scores the short training that every trial gets, and `final` a finalist's long one."""

    number: int
    trial_number: int | None
    name: str
    baseline: bool
    sampled: bool
    status: Status
    latency_ms: float | None
    p95_ms: float | None
    params: int
    macs: int
    resolution: tuple[int, int]
    stages: tuple[str, ...]
    trial: Score | None
    final: Score | None
    finished_s: float | None
    error: str

    @classmethod
    def of(cls, candidate: Candidate) -> "Row":
        reached: dict[Status, object] = {
            "finalist": candidate.final,
            "trained": candidate.trial,
            "failed": candidate.error,
            "training": candidate.trial_number,
            "timed": candidate.measured,
            "timing": True,
        }
        return cls(
            **candidate.model_dump(
                include={"number", "trial_number", "latency_ms", "params", "macs", "finished_s", "error"}
            ),
            name=candidate.name,
            baseline=bool(candidate.label),
            sampled=candidate.wanted,
            status=next(status for status, there in reached.items() if there),
            p95_ms=candidate.measured and candidate.measured.p95_ms,
            resolution=candidate.architecture.resolution,
            stages=tuple(describe(candidate.architecture)),
            trial=candidate.trial and Score.of(candidate.trial),
            final=candidate.final and Score.of(candidate.final),
        )

    @property
    def score(self) -> Score | None:
        """That of its longest training."""
        return self.final or self.trial

    def cost(self, cost: Cost) -> float:
        return getattr(self, cost) or float("inf")


@dataclass(frozen=True)
class SearchView:
    config: SearchConfig
    state: SearchState
    rows: Sequence[Row]

    @property
    def reward(self) -> Reward:
        return self.config.reward.model_copy(update={"target": self.state.target or self.config.reward.target})

    @property
    def trials(self) -> list[Row]:
        return sorted((row for row in self.rows if row.trial_number), key=lambda row: row.trial_number or 0)

    @property
    def recommended(self) -> Row | None:
        return next((row for row in self.rows if row.number == self.state.recommended), None)

    def reward_of(self, row: Row) -> float | None:
        reward = self.reward
        return reward.value(row.trial.val_accuracy, row.cost(reward.cost)) if row.trial and reward.target else None

    def conclusion(self) -> str:
        best, reward = self.recommended, self.reward
        if not best or not best.score or not reward.target:
            return self.state.message
        low, high = best.score.test_interval
        text = (
            f"{best.name} is recommended: {best.score.test_accuracy:.1%} test accuracy ({low:.1%} to {high:.1%}) at "
            f"{reward.show(best.cost(reward.cost))}, within the target of {reward.show(reward.target)}."
        )
        if best.baseline:
            return f"{text} The search found nothing better than this baseline."
        for baseline in self.rows:
            if baseline.baseline and baseline.number in self.state.finalists and baseline.score:
                text += (
                    f" The baseline ({baseline.name}), trained alike, has {baseline.score.test_accuracy:.1%} at "
                    f"{reward.show(baseline.cost(reward.cost))}."
                )
        return text


def share_done(config: SearchConfig, state: SearchState, trials_done: int, elapsed_s: float) -> float:
    if state.phase == "done":
        return 1.0
    by_time = elapsed_s / (60 * config.minutes) if config.minutes else 0
    finals_left = sum(task.step == "final" for task in state.open_tasks.values())
    finals_done = 1 - finals_left / len(state.finalists) if state.finalists else 0
    by_count = 0.6 * trials_done / config.trials + 0.39 * finals_done if config.trials else 0
    return min(0.99, max(by_time, by_count))
