"""Uniform sampling: the yardstick for the others."""

from search_engine.strategies.base import Choices, History, Strategy


class Random(Strategy):
    def propose(self, history: History) -> Choices:
        return self.uniform()
