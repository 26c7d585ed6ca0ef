"""Regularised evolution (Real et al., 2019): mutate the best of a few, and retire the oldest."""

from typing import Any

from search_engine.strategies.base import Choices, History, Problem, Strategy

POPULATION = 20
TOURNAMENT = 8
# Until this many members have an accuracy, every other proposal is a random one.
FOUNDERS = 8


class Evolution(Strategy):
    def __init__(self, problem: Problem, seed: int) -> None:
        super().__init__(problem, seed)
        self._population: list[tuple[Choices, float]] = []

    def propose(self, history: History) -> Choices:
        rng, population = self.generator(), self._population
        founding = sum(outcome.accuracy is not None for outcome in history.values()) < FOUNDERS
        if not population or (founding and rng.random() < 0.5):
            return self.uniform()
        drawn = rng.choice(len(population), min(TOURNAMENT, len(population)), replace=False)
        child = self.mutate(max((population[at] for at in drawn), key=lambda member: member[1])[0])
        # In a long list of choices, one change is lost in the training's noise.
        for _ in range(rng.poisson(sum(count > 1 for count in self.problem.option_counts) / 12)):
            child = self.mutate(child)
        for _ in range(50):
            if child not in history:
                break
            child = self.mutate(child)
        return child

    def observe(self, choices: Choices, cost: float, accuracy: float | None) -> None:
        # Untrained networks rank below all others, the cheapest first, which leads a tight search towards its target.
        fitness = -cost if accuracy is None else self.problem.reward.value(accuracy, cost)
        if choices not in dict(self._population):
            self._population.append((choices, fitness))
        if len(self._population) > POPULATION:
            untrained = (at for at, member in enumerate(self._population) if member[1] < 0)
            del self._population[next(untrained, 0)]

    def state(self) -> dict[str, Any]:
        return {**super().state(), "population": [[list(choices), fitness] for choices, fitness in self._population]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._population = [(tuple(choices), fitness) for choices, fitness in state["population"]]
