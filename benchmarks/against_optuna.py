"""Trainings needed by `auto` and by Optuna: python -m benchmarks.against_optuna FOLDER_OF_TABLES

TPE and GP are slow. Two more arguments give their numbers of seeds.
"""

import sys
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import optuna

from benchmarks.tables import TABLES, Score, Table, search
from search_engine.strategies.base import Choices, Outcome

SEEDS, OUR_TRAININGS, THEIR_TRAININGS = 10, 80, 200
SAMPLERS = {
    "TPE": optuna.samplers.TPESampler,
    "NSGA-II": partial(optuna.samplers.NSGAIISampler, population_size=20),
    "GP": optuna.samplers.GPSampler,
}
Trained = list[tuple[Choices, Outcome]]


def width_table(seed: int, noise: float, options: int = 7, stages: int = 5) -> Table:
    """Made-up widths. Error falls with each, most with the narrowest. A stage costs its input times its width."""
    rng = np.random.default_rng(seed)
    choices = np.array(list(product(range(options), repeat=stages)))
    widths = (choices + 1) / options
    costs = (widths * np.column_stack([np.full(len(widths), 0.3), widths[:, :-1]]) + 0.1 * widths) @ rng.lognormal(
        0, 0.7, stages
    )
    lack = rng.lognormal(0, 0.7, stages) * (widths**-0.5 - 1)
    accuracies = 93 - 0.6 * lack.sum(1) - 0.6 * lack.max(1) + rng.normal(0, noise / 3, len(widths))
    runs = accuracies[:, None] + rng.normal(0, noise, (len(widths), 3))
    rows = [
        {"choices": "-".join(map(str, row)), "cost": cost, "accuracy": accuracy}
        | {f"run{number}": result for number, result in enumerate(results)}
        for row, cost, accuracy, results in zip(choices, costs, accuracies, runs, strict=True)
    ]
    return Table(rows, ordered=True)


def optuna_search(
    sampler: str, option_counts: Sequence[int], ordered: bool, cost: Score, train: Score, budget: int, seed: int
) -> None:
    """Accuracy and log cost as two objectives. A network that is proposed again uses none of the budget."""
    study = optuna.create_study(directions=["maximize", "minimize"], sampler=SAMPLERS[sampler](seed=seed))
    results: dict[Choices, tuple[float, float]] = {}
    for _ in range(10 * budget):
        trial = study.ask()
        choices = tuple(
            trial.suggest_int(str(at), 0, count - 1) if ordered else trial.suggest_categorical(str(at), range(count))
            for at, count in enumerate(option_counts)
        )
        if choices not in results:
            results[choices] = train(choices), np.log(cost(choices))
        study.tell(trial, results[choices])
        if len(results) == budget:
            break


def trainings(table: Table, searcher: Callable[..., None], budget: int, seed: int) -> Trained:
    trained: Trained = []

    def train(choices: Choices) -> float:
        trained.append((choices, Outcome(table.cost(choices), accuracy := table.train(choices, seed))))
        return accuracy

    searcher(table.option_counts, table.ordered, table.cost, train, budget, seed)
    return trained


def report(table: Table, name: str, searcher: Callable[..., None], budget: int, seeds: int) -> np.ndarray:
    """Prints a line, and gives the mean regret after each training."""
    started = time.process_time()
    runs = [trainings(table, searcher, budget, seed) for seed in range(seeds)]
    each_s = (time.process_time() - started) / seeds
    regrets = np.array([[table.regret(run[:count]) for count in range(1, budget + 1)] for run in runs])
    means = " / ".join(f"{regrets[:, count - 1].mean():.2f}" for count in (25, 50, 80, 200) if count <= budget)
    error = f" ± {regrets[:, -1].std(ddof=1) / seeds**0.5:.2f}" if seeds > 1 else ""
    print(f"  {name:8} {means}{error}   {seeds} seeds, {each_s:.1f} s each, {min(map(len, runs))}+ trained", flush=True)
    return regrets.mean(0)


def main(folder: Path, tpe_seeds: int = SEEDS, gp_seeds: int = SEEDS) -> None:
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tables = {name: Table(folder / f"{name}.csv") for name in TABLES} | {"made-up widths": width_table(100, 0.3)}
    for name, table in tables.items():
        print(f"{name}: regret after 25 / 50 / 80 / 200 trainings, and the last one's standard error")
        ours = report(table, "auto", search, OUR_TRAININGS, SEEDS)
        best = min(
            report(table, sampler, partial(optuna_search, sampler), THEIR_TRAININGS, seeds)[-1]
            for sampler, seeds in {"NSGA-II": SEEDS, "TPE": tpe_seeds, "GP": gp_seeds}.items()
            if seeds
        )
        needed = next((count for count, regret in enumerate(ours, 1) if regret <= best), f"over {OUR_TRAININGS}")
        print(f"  auto reaches Optuna's best, {best:.2f}, after {needed} trainings", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
