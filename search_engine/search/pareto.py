"""The Pareto front, and which of its members deserve a long training."""

from collections.abc import Callable, Iterable, Sequence
from math import log
from typing import TypeVar

from search_engine.search.records import Candidate
from search_engine.strategies.reward import Cost

T = TypeVar("T")


def pareto_front(points: Iterable[T], cost: Callable[[T], float], accuracy: Callable[[T], float]) -> list[T]:
    """The points that no other beats on both counts, the cheapest first."""
    front: list[T] = []
    for point in sorted(points, key=lambda point: (cost(point), -accuracy(point))):
        if not front or accuracy(point) > accuracy(front[-1]):
            front.append(point)
    return front


def trial_accuracy(candidate: Candidate) -> float:
    return candidate.trial.val.value if candidate.trial else 0.0


def choose_finalists(
    trials: Sequence[Candidate], baseline: Candidate | None, cost: Cost, target: float, count: int
) -> list[Candidate]:
    """The best trial within the target, the baseline, and then by turns a much cheaper one and a runner-up."""
    ranked = sorted(trials, key=lambda trial: (-trial_accuracy(trial), trial.cost(cost)))
    fitting = [trial for trial in ranked if trial.cost(cost) <= target]
    if not fitting:
        return sorted(trials, key=lambda trial: trial.cost(cost))[:1]
    best = fitting[0]
    chosen = {best.number: best}
    if baseline and count > 1:
        chosen[baseline.number] = baseline
    front = pareto_front(fitting, lambda trial: trial.cost(cost), trial_accuracy)

    def cheaper(rest: list[Candidate]) -> Candidate:
        # The best at half the cost of the cheapest so far; failing that, the one that widens the front most.
        costs = [finalist.cost(cost) for finalist in chosen.values() if finalist.cost(cost) <= target]
        halves = [trial for trial in rest if trial.cost(cost) <= min(costs) / 2]
        return halves[-1] if halves else max(rest, key=lambda t: min(abs(log(t.cost(cost) / c)) for c in costs))

    for turn in range(count - len(chosen)):
        on_front = [trial for trial in front if trial.number not in chosen]
        runners_up = [trial for trial in fitting if trial.number not in chosen]
        if not runners_up:
            break
        finalist = cheaper(on_front) if on_front and turn % 2 == 0 else runners_up[0]
        chosen[finalist.number] = finalist
    return list(chosen.values())
