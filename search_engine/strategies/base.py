"""The interface between a search and its strategy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from search_engine.strategies.reward import Reward

Choices = tuple[int, ...]
# Costs without a measurement. NaN marks choices that build a network which the search already has, or cannot use.
Estimator = Callable[[Sequence[Choices]], np.ndarray]


@dataclass(frozen=True)
class Problem:
    """A choice is an index below its option count. `ordered` marks the choices whose options are rising sizes.

    A reward with no target asks for the whole front. `baselines` are networks that are known to be good.
    """

    option_counts: tuple[int, ...]
    ordered: tuple[bool, ...]
    reward: Reward
    baselines: tuple[Choices, ...] = ()
    estimate: Estimator | None = None
    # Above one, the front matters from the cheapest network to this many targets, and not only near the target.
    reach: float = 1


class Outcome(NamedTuple):
    """What is known of a network. Accuracy runs from 0 to 1, and is None until a training has given one.

    `taken` says that it cannot be proposed again: it was trained, is on its way there, failed or costs too much.
    """

    cost: float | None = None
    accuracy: float | None = None
    taken: bool = True
    failed: bool = False


History = Mapping[Choices, Outcome]
_OWN_ATTEMPTS, _CHANGED_ATTEMPTS = 4, 200


class Strategy(ABC):
    """Several proposals may be open at once, and outcomes come back in any order.

    The same seed and the same calls give the same proposals, also across `state` and `restore`.
    """

    # Whether it chooses by cost: it then has networks timed ahead, and chooses only when a trainer is free.
    times_first = False

    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem, self.seed = problem, seed
        self._draws = 0

    @abstractmethod
    def propose(self, history: History) -> Choices:
        """The next network to train. One that is already known is answered at once, through `observe`."""

    def shortlist(self, history: History, count: int) -> list[Choices]:
        """Up to this many new networks whose cost is worth knowing before the next proposal."""
        return []

    def observe(self, choices: Choices, cost: float, accuracy: float | None) -> None:  # noqa: B027
        """Learn from a proposal or a baseline. Accuracy is None if it failed, or cost too much to be trained."""

    def attempts(self, history: History) -> Iterator[tuple[Choices, bool]]:
        """Proposals to draw from until one is new, each with whether it is the strategy's own.

        A strategy that has settled repeats itself, so its last proposal is then changed, ever more widely.
        """
        for _ in range(_OWN_ATTEMPTS):
            yield (proposal := self.propose(history)), True
        yield from self.variations(proposal)

    def variations(self, proposal: Choices) -> Iterator[tuple[Choices, bool]]:
        for attempt in range(_CHANGED_ATTEMPTS):
            changed = proposal
            for _ in range(1 + attempt // 10):
                changed = self.mutate(changed)
            yield changed, False

    def probabilities(self) -> list[list[float]]:
        """For each choice, the chance of each option, if it samples from a distribution that it has learned."""
        return []

    def state(self) -> dict[str, Any]:
        """JSON data whose size does not grow with the history."""
        return {"draws": self._draws}

    def restore(self, state: dict[str, Any]) -> None:
        self._draws = state["draws"]

    def generator(self) -> np.random.Generator:
        """A new one for each call, so that a count is all the random state to keep."""
        self._draws += 1
        return np.random.default_rng([self.seed, self._draws])

    def uniform(self) -> Choices:
        return tuple(self.generator().integers(self.problem.option_counts).tolist())

    def mutate(self, choices: Choices) -> Choices:
        """Change one choice; a size moves to the next one up or down."""
        rng, counts = self.generator(), self.problem.option_counts
        free = [at for at, count in enumerate(counts) if count > 1]
        if not free:
            return choices
        at = int(rng.choice(free))
        reach = 1 if self.problem.ordered[at] else counts[at]
        option = rng.choice([other for other in range(counts[at]) if 0 < abs(other - choices[at]) <= reach])
        return (*choices[:at], int(option), *choices[at + 1 :])
