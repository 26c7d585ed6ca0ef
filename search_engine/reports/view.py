"""A search as its readers see it: one flat row for each network, and the conclusion in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot
from typing import Literal

from search_engine.architecture.network import describe
from search_engine.export.spec import Exported
from search_engine.schema import Spec
from search_engine.search.config import SearchConfig
from search_engine.search.records import Candidate, Phase, SearchState
from search_engine.spaces.base import Choices, Decision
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


def heading(metric: str) -> str:
    return "Accuracy" if metric == "accuracy" else metric


class Score(Spec):
    """Accuracies run from 0 to 1. The intervals are at 95%. A detector's are mAP, and it also has AP at IoU 0.5."""

    val_accuracy: float
    val_interval: tuple[float, float]
    test_accuracy: float
    test_interval: tuple[float, float]
    epochs: float
    complete: bool
    val_ap50: float | None = None
    test_ap50: float | None = None

    @classmethod
    def of(cls, trained: Trained, file: Exported | None = None) -> "Score":
        scored = file or trained
        return cls(
            val_accuracy=scored.val.value,
            val_interval=scored.val.interval,
            test_accuracy=scored.test.value,
            test_interval=scored.test.interval,
            epochs=trained.epochs,
            complete=trained.complete,
            val_ap50=getattr(scored.val, "ap50", None),
            test_ap50=getattr(scored.test, "ap50", None),
        )

    def is_tied_with(self, other: "Score") -> bool:
        """Whether the validation accuracies differ by less than the 95% margin of their difference."""
        margin = hypot(*((high - low) / 2 for low, high in (self.val_interval, other.val_interval)))
        return abs(self.val_accuracy - other.val_accuracy) < margin


class Row(Spec):
    """`trial` scores the short training that every trial gets, and `final` a finalist's long one.

    `file` scores the exported file of the longer, in its own runtime and precision.
    """

    number: int
    trial_number: int | None
    name: str
    baseline: bool
    sampled: bool
    choices: Choices
    status: Status
    latency_ms: float | None
    p95_ms: float | None
    params: int
    macs: int
    resolution: tuple[int, int]
    stages: tuple[str, ...]
    trial: Score | None
    final: Score | None
    file: Score | None
    finished_s: float | None
    error: str
    metric: str = "accuracy"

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
            metric=candidate.architecture.metric,
            baseline=bool(candidate.label),
            sampled=candidate.wanted,
            choices=candidate.choices,
            status=next(status for status, there in reached.items() if there),
            p95_ms=candidate.measured and candidate.measured.p95_ms,
            resolution=candidate.architecture.resolution,
            stages=tuple(describe(candidate.architecture)),
            trial=candidate.trial and Score.of(candidate.trial),
            final=candidate.final and Score.of(candidate.final),
            file=candidate.exported and candidate.trained and Score.of(candidate.trained, candidate.exported),
        )

    @property
    def score(self) -> Score | None:
        """That of its longest training, as shipped if it has been exported."""
        return self.file or self.final or self.trial

    def cost(self, cost: Cost) -> float:
        return getattr(self, cost) or float("inf")


@dataclass(frozen=True)
class SearchView:
    """`asked_reward` is a reader's own, which ranks the trials anew and changes nothing in the search.

    `timed_on` names the host and target of the rows' latencies, where those are not the search's own.
    """

    config: SearchConfig
    state: SearchState
    rows: Sequence[Row]
    asked_reward: Reward | None = None
    timed_on: str = ""

    @cached_property
    def reward(self) -> Reward:
        own = self.config.reward.model_copy(update={"target": self.state.target or self.config.reward.target})
        return self.asked_reward or own

    @cached_property
    def trials(self) -> list[Row]:
        return sorted((row for row in self.rows if row.trial_number), key=lambda row: row.trial_number or 0)

    @cached_property
    def trained(self) -> list[Row]:
        return [row for row in self.trials if row.trial and row.trial.complete]

    @cached_property
    def recommended(self) -> Row | None:
        return next((row for row in self.rows if row.number == self.state.recommended), None)

    @property
    def metric(self) -> str:
        return self.rows[0].metric if self.rows else "accuracy"

    @property
    def decisions(self) -> Sequence[Decision]:
        return () if isinstance(self.config.space, str) else self.config.space.decisions

    def reward_of(self, row: Row) -> float | None:
        reward = self.reward
        return reward.value(row.trial.val_accuracy, row.cost(reward.cost)) if row.trial and reward.target else None

    def rung_lines(self) -> list[str]:
        """For each rung, how well it has predicted the next."""
        lines = []
        for rung in self.state.rungs:
            line = f"{format_epochs(rung.epochs)}: {rung.networks} trained"
            line += f", {rung.went_on} went on" if rung.went_on else ""
            line += "" if rung.tau is None else f", ranked with τ = {rung.tau:.2f} against the next rung"
            lines.append(line + ("; too weak, so all trials are longer" if rung.dropped else ""))
        return lines

    def conclusion(self) -> str:
        best, reward = self.recommended, self.config.reward
        if not best or not best.score or not self.state.target:
            return self.state.message

        def cost(row: Row) -> str:
            return reward.show(row.cost(reward.cost))

        low, high = best.score.test_interval
        sentences = [
            f"{best.name} is recommended: {best.score.test_accuracy:.1%} test {best.metric} ({low:.1%} to {high:.1%}) "
            f"at {cost(best)}, within the target of {reward.show(self.state.target)}."
        ]
        if best.score.test_ap50 is not None:
            sentences.append(
                f"Its AP at IoU 0.5 is {best.score.test_ap50:.1%}. "
                "The latency includes box decoding, but not non-maximum suppression."
            )
        others = [
            (row, row.score)
            for row in self.rows
            if row.number in self.state.finalists and row.score and row is not best
        ]
        if best.baseline and others:
            sentences.append("The search found nothing more accurate than this baseline.")
        for row, score in others:
            if row.baseline:
                lengths = f"trained for {format_epochs(score.epochs)} against {best.score.epochs:g}"
                how = "trained alike" if score.epochs == best.score.epochs else lengths
                sentences.append(f"The baseline ({row.name}), {how}, has {score.test_accuracy:.1%} at {cost(row)}.")
        if tied := [f"{row.name} ({cost(row)})" for row, score in others if score.is_tied_with(best.score)]:
            sentences.append(f"Statistically tied with it on validation: {', '.join(tied)}.")
        return " ".join([*sentences, *self.state.caveats])


def share_done(config: SearchConfig, state: SearchState, trials_done: int, elapsed_s: float) -> float:
    if state.phase == "done":
        return 1.0
    by_time = elapsed_s / (60 * config.minutes) if config.minutes else 0
    finals_left = sum(task.step == "final" for task in state.open_tasks.values())
    finals_done = 1 - finals_left / len(state.finalists) if state.finalists else 0
    by_count = 0.6 * trials_done / config.trials + 0.39 * finals_done if config.trials else 0
    return min(0.99, max(by_time, by_count))
