"""What a network's choices and cost say about its accuracy."""

import numpy as np
from scipy.special import ndtr

from search_engine.strategies.base import Problem
from search_engine.strategies.gaussian_process import Points

# The prior, in the units of a score: the gain from a unit of cost, and the loss from leaving the baselines far behind.
_COST_SLOPE, _STRAYING_LOSS = 0.8, 1.5
_LEAST_MARGIN, _SCORE_UNIT = 0.02, 0.35
# How far below the front a trial can count. A collapse, to under half of the front's accuracy, may be the training's
# fault: taken at its word, it would rule out everything like that network.
_MOST_SHORTFALL, _COLLAPSE_SHORTFALL = 2.0, 1.0


def front_at(scores: np.ndarray, log_costs: np.ndarray) -> np.ndarray:
    """For each trial, the best score at no more cost. The cheapest few share theirs, as one alone may be a collapse."""
    order, front = np.argsort(log_costs, kind="stable"), np.empty(len(scores))
    front[order] = np.maximum(np.maximum.accumulate(scores[order]), scores[order[:3]].max(initial=-np.inf))
    return front


def to_scores(accuracies: np.ndarray, log_costs: np.ndarray) -> np.ndarray:
    """Accuracies on a log scale that widens the small gaps near the top. The median scores 0."""
    if not len(accuracies):
        return accuracies
    collapsed = accuracies < front_at(accuracies, log_costs) / 2
    best, low, middle = np.quantile(accuracies[~collapsed], [1, 0.25, 0.5], method="higher")
    ceiling = best + max(best - low, _LEAST_MARGIN)
    scores = np.log((ceiling - middle) / (ceiling - accuracies)) / _SCORE_UNIT
    return np.maximum(scores, front_at(scores, log_costs) - np.where(collapsed, _COLLAPSE_SHORTFALL, _MOST_SHORTFALL))


def worth(scores: np.ndarray) -> np.ndarray:
    """In proportion to the gap between an accuracy and the scale's ceiling."""
    return np.exp(-_SCORE_UNIT * scores)


def improvement(mean: np.ndarray, deviation: np.ndarray, mark: np.ndarray) -> np.ndarray:
    """In proportion to the accuracy by which a normally distributed score is expected to pass a mark."""
    lead, spread = (mean - mark) / deviation, _SCORE_UNIT * deviation
    return worth(mark) * ndtr(lead) - worth(mean) * np.exp(spread**2 / 2) * ndtr(lead - spread)


def _option_inputs(count: int, ordered: bool) -> np.ndarray:
    """A row for each option. Two options drawn at random lie about one apart."""
    if not ordered or count < 3:
        return np.eye(count) - 1 / count
    place = np.linspace(-1, 1, count)
    return np.column_stack([1.1 * place, 0.6 * (place**2 - np.mean(place**2))])


class Features:
    def __init__(self, problem: Problem) -> None:
        self._options = list(map(_option_inputs, problem.option_counts, problem.ordered))
        self._decisions = max(1, sum(count > 1 for count in problem.option_counts))
        # The columns of one decision share a weight, and cost has the last.
        self.groups = np.repeat(range(len(self._options) + 1), [*(rows.shape[1] for rows in self._options), 1])
        self._baselines = self._inputs(np.array(problem.baselines)) if problem.baselines else None

    def _inputs(self, networks: np.ndarray) -> np.ndarray:
        columns = [rows[chosen] for rows, chosen in zip(self._options, networks.T, strict=True)]
        return np.hstack(columns) / np.sqrt(self._decisions)

    def of(self, networks: np.ndarray, sizes: np.ndarray) -> tuple[Points, np.ndarray]:
        """The process's inputs, and the score expected before any training. `sizes` are standardised log costs."""
        inputs, sizes, strayed = self._inputs(networks), 4 * np.tanh(sizes / 4), np.zeros(len(networks))
        if (baselines := self._baselines) is not None:
            strayed = (inputs**2).sum(1) + ((baselines**2).sum(1) - 2 * inputs @ baselines.T).min(1)
        trend = np.column_stack([np.full(len(sizes), 2.0), 0.4 * sizes, 0.1 * sizes**2, 0.7 * strayed])
        return Points(np.column_stack([inputs, 0.3 * sizes]), trend), _COST_SLOPE * sizes - _STRAYING_LOSS * strayed
