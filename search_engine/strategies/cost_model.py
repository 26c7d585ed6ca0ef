"""Cost from the choices alone: rough, but quick enough to sift thousands of networks."""

import numpy as np

from search_engine.strategies.base import Problem

# Layers add up and sizes multiply, so the power of the cost that is nearest to a sum depends on the space.
_POWERS = (0.0, 0.25, 0.5, 1.0)
_RIDGE, _LEAST_ERROR = 0.3, 0.02


class CostModel:
    """A ridge regression with a term for each option. Costs and `error` are in log units."""

    def __init__(self, problem: Problem, networks: np.ndarray, log_costs: np.ndarray) -> None:
        columns = [(at, option) for at, count in enumerate(problem.option_counts) for option in range(count)]
        self._decision, self._option = np.array(columns).T
        self._ordered = np.array(problem.ordered)[self._decision]
        self._centre, self._power = float(log_costs.mean()) if len(log_costs) else 0.0, 0.0
        self._weights, self.error = np.zeros(len(columns) + 1), 1.0
        if len(log_costs) < 3:
            return
        logs, terms = log_costs - self._centre, self._terms(networks)
        self._lowest = float(logs.min()) - 0.5
        solver = np.linalg.solve(terms.T @ terms + _RIDGE * np.eye(terms.shape[1]), terms.T)
        kept, fits = 1 - np.einsum("ij,ji->i", terms, solver), []
        for power in _POWERS:
            values = np.expm1(power * logs) / power if power else logs
            weights = solver @ values
            left_out = values - (values - terms @ weights) / kept
            fits.append((float(np.std(self._to_log(left_out, power) - logs)), power, weights))
        error, self._power, self._weights = min(fits, key=lambda fit: fit[0])
        self.error = max(error, _LEAST_ERROR)

    def _terms(self, networks: np.ndarray) -> np.ndarray:
        # A size also has the terms of the sizes below it, so that one never timed lies between its neighbours.
        chosen = networks[:, self._decision]
        on = (chosen == self._option) | (self._ordered & (chosen > self._option))
        return np.column_stack([on, np.full(len(networks), 10.0)])

    def _to_log(self, values: np.ndarray, power: float) -> np.ndarray:
        return np.log1p(np.maximum(power * values, np.expm1(power * self._lowest))) / power if power else values

    def predict(self, networks: np.ndarray) -> np.ndarray:
        return self._centre + self._to_log(self._terms(networks) @ self._weights, self._power)
