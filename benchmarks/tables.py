"""Strategies on tables of trained networks: python -m benchmarks.tables FOLDER_OF_TABLES [SEEDS]"""

import csv
import sys
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from search_engine.strategies import make_strategy
from search_engine.strategies.base import Choices, Outcome, Problem
from search_engine.strategies.reward import HARD, SOFT, Reward

TABLES = ("macro_cifar10_macs", "nb201_cifar100_galaxy_s7")
MOST_MEASUREMENTS, FIRST_MEASUREMENTS = 2000, 200
Score = Callable[[Choices], float]


def run_strategy(
    name: str, problem: Problem, cost: Score, train: Score, budget: int, seed: int
) -> dict[Choices, Outcome]:
    """Train up to `budget` different networks, in the order of the result. `train` gives percent."""
    strategy, history, trained = make_strategy(name, problem, seed), {}, {}

    def time_shortlist(count: int) -> None:
        # Each training to come may need a measurement of its own.
        spare = MOST_MEASUREMENTS - len(history) - (budget - len(trained))
        for choices in strategy.shortlist(history, min(count, spare)):
            history[choices] = Outcome(cost(choices), taken=False)

    time_shortlist(FIRST_MEASUREMENTS)
    while len(trained) < budget:
        time_shortlist(max(1, (MOST_MEASUREMENTS - FIRST_MEASUREMENTS) // max(budget, 50) - 1))
        for choices, own in strategy.attempts(history):
            if new := choices not in trained:
                known = history.pop(choices).cost if choices in history else cost(choices)
                history[choices] = trained[choices] = Outcome(known, train(choices) / 100)
            if new or own:
                strategy.observe(choices, *history[choices][:2])
            if new:
                break
        else:
            break
    return trained


def search(option_counts: Sequence[int], ordered: bool, cost: Score, train: Score, budget: int, seed: int) -> None:
    """The product's default strategy, asked for the whole front."""
    problem = Problem(tuple(option_counts), (ordered,) * len(option_counts), Reward())
    run_strategy("auto", problem, cost, train, min(budget, MOST_MEASUREMENTS), seed)


class Table:
    """Each row has `choices`, `cost` and `accuracy`, and perhaps single trainings' results as `run0` to `run2`."""

    def __init__(self, source: Path | list[dict[str, Any]], ordered: bool = False) -> None:
        rows = list(csv.DictReader(source.read_text().splitlines())) if isinstance(source, Path) else source
        self.ordered = ordered
        self.rows = {tuple(map(int, row["choices"].split("-"))): row for row in rows}
        self.option_counts = tuple((np.max(list(self.rows), axis=0) + 1).tolist())
        self.costs = np.array([float(row["cost"]) for row in rows])
        self.accuracies = np.array([float(row["accuracy"]) for row in rows])

    def reward(self, quantile: float, exponents: tuple[float, float] = SOFT) -> Reward:
        return Reward(target=float(np.quantile(self.costs, quantile)), alpha=exponents[0], beta=exponents[1])

    def problem(self, reward: Reward) -> Problem:
        return Problem(self.option_counts, (self.ordered,) * len(self.option_counts), reward)

    def cost(self, choices: Choices) -> float:
        return float(self.rows[choices]["cost"])

    def train(self, choices: Choices, seed: int) -> float:
        return float(self.rows[choices].get(f"run{seed % 3}", self.rows[choices]["accuracy"]))

    def run(self, name: str, reward: Reward, budget: int, seed: int) -> dict[Choices, Outcome]:
        return run_strategy(name, self.problem(reward), self.cost, partial(self.train, seed=seed), budget, seed)

    @cached_property
    def _budgets(self) -> list[tuple[float, float, float]]:
        """Ten costs, each with the best and the worst accuracy within it."""
        within = [
            (cost, self.accuracies[self.costs <= cost]) for cost in np.quantile(self.costs, np.arange(0.05, 1, 0.1))
        ]
        return [(cost, possible.max(), possible.min()) for cost, possible in within]

    def regret(self, trained: Sequence[tuple[Choices, Outcome]]) -> float:
        """Points of accuracy lost, as the mean over ten cost budgets."""
        losses = []
        for budget, best, worst in self._budgets:
            seen = [(outcome.accuracy, choices) for choices, outcome in trained if outcome.cost <= budget]
            losses.append(best - (float(self.rows[max(seen)[1]]["accuracy"]) if seen else worst))
        return float(np.mean(losses))


def late_samples(table: Table, name: str, reward: Reward, seeds: int) -> tuple[np.ndarray, np.ndarray]:
    """Costs and rewards of the last 100 of a strategy's first 300 samples. As in the paper, repeats count."""
    late = []
    for seed in range(seeds):
        strategy, history = make_strategy(name, table.problem(reward), seed), {}
        for sample in range(300):
            choices = strategy.propose(history)
            cost, accuracy, *_ = history[choices] = Outcome(table.cost(choices), table.train(choices, seed) / 100)
            strategy.observe(choices, cost, accuracy)
            if sample >= 200:
                late.append((cost, reward.value(accuracy, cost)))
    costs, rewards = np.transpose(late)
    return costs, rewards


def proposal_s(trials: int) -> float:
    """Processor time for `auto` to start afresh, fit and propose, among 10^18 networks with five timed a trial."""
    rng, counts = np.random.default_rng(0), (4, 2, 2, 3, 3, 3) * 7
    networks, effects = rng.integers(counts, size=(5 * trials, len(counts))), rng.random((2, len(counts)))
    costs, accuracies = effects @ networks.T / 100 + rng.normal(0.3, 0.005, (2, len(networks)))
    history = {
        tuple(choices): Outcome(costs[at], accuracies[at]) if at < trials else Outcome(costs[at], taken=False)
        for at, choices in enumerate(networks.tolist())
    }
    strategy = make_strategy("auto", Problem(counts, (True,) * len(counts), Reward(target=np.median(costs))), 0)
    started = time.process_time()
    strategy.shortlist(history, 5)
    strategy.propose(history)
    return time.process_time() - started


def main(folder: Path, seeds: int = 10) -> None:
    for trials in (30, 100, 1000):
        print(f"auto's shortlist and proposal after {trials} trials: {proposal_s(trials):.2f} s", flush=True)
    for name in TABLES:
        table = Table(folder / f"{name}.csv")
        reward = table.reward(0.5)
        print(f"\n{name}: best reward, and regret, after 25 / 100 / 200 trainings; mean reward of samples 201 to 300")
        for strategy in ("random", "ppo", "evolution"):
            runs = [list(table.run(strategy, reward, 200, seed).items()) for seed in range(seeds)]
            rewards = np.array([[reward.value(o.accuracy, o.cost) for _, o in run] for run in runs])
            best = " / ".join(f"{rewards[:, :n].max(1).mean():.4f}" for n in (25, 100, 200))
            regret = " / ".join(f"{np.mean([table.regret(run[:n]) for run in runs]):.2f}" for n in (25, 100, 200))
            late = late_samples(table, strategy, reward, seeds // 2)[1]
            print(f"  {strategy:10} {best}   {regret}   {late.mean():.4f}", flush=True)
        print(
            "PPO's last 100 samples: cost over the table's median at the 10th, 50th and 90th percentile; share within T"
        )
        for label, exponents in (("hard", HARD), ("soft", SOFT)):
            for quantile in (0.15, 0.5, 0.75):
                reward = table.reward(quantile, exponents)
                costs, _ = late_samples(table, "ppo", reward, seeds // 2)
                spread = np.percentile(costs / np.median(table.costs), [10, 50, 90]).round(2)
                target = reward.target / np.median(table.costs)
                print(f"  {label}, T = {target:.2f}: {spread} {np.mean(costs <= reward.target):.0%}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
