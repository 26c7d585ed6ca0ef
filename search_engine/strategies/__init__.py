"""Strategies choose the next network to try. To add one, write a module and name it in `STRATEGIES`."""

from importlib import import_module
from typing import Any, NamedTuple

from search_engine.strategies.base import Problem, Strategy


class Entry(NamedTuple):
    """Named by path, so that listing the strategies imports none of their libraries."""

    module: str
    name: str
    summary: str


STRATEGIES = {
    "auto": Entry("auto", "Auto", "learns accuracy and cost, and needs the fewest trainings"),
    "ppo": Entry("ppo", "Ppo", "MnasNet's LSTM controller, trained by PPO"),
    "evolution": Entry("evolution", "Evolution", "regularised evolution"),
    "random": Entry("random", "Random", "uniform sampling"),
    "llr": Entry("llr", "Llr", "GENet's LLR-NAS: variants of a MasterNet, and a linear fit"),
}


def make_strategy(name: str, problem: Problem, seed: int, state: dict[str, Any] | None = None) -> Strategy:
    entry = STRATEGIES[name]
    strategy: Strategy = getattr(import_module(f"{__name__}.{entry.module}"), entry.name)(problem, seed)
    if state:
        strategy.restore(state)
    return strategy
