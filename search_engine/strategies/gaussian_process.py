"""A Gaussian process: a trend, a linear part and a Matérn part, with fitted noise and a weight for each input."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import minimize

# Log-normal priors, as (median, spread of the log), for values that spread by about one. They decide while data is
# scarce: the Matérn part's variance, the linear part's, the noise's, and the scale that all inputs share.
_PRIORS = ((0.8, 0.4), (0.1, 0.7), (0.1, 1.5), (2.5, 0.3))
# Held tight: an input that is written off early is never explored again.
_WEIGHT_SPREAD = 0.4
_JITTER = 1e-4
# A value this many deviations below what the others predict is trusted less.
_SURPRISE = 3.0


class Points(NamedTuple):
    """Rows of `inputs` lie about one apart. `trend` has terms whose coefficients are standard normal."""

    inputs: np.ndarray
    trend: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Points":
        return Points(self.inputs[rows], self.trend[rows])


def _matern(a: np.ndarray, b: np.ndarray, products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matérn 5/2, and its slope in the squared distance."""
    reach = np.sqrt(5 * np.maximum((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * products, 0))
    decay = np.exp(-reach)
    near = (1 + reach) * decay
    return near + reach**2 / 3 * decay, -5 / 6 * near


class Kernel:
    """`settings` are log departures from the priors: those of `_PRIORS`, then one for each group of inputs."""

    def __init__(self, groups: np.ndarray, settings: np.ndarray | None = None) -> None:
        self.groups = groups
        self.settings = np.zeros(len(_PRIORS) + groups.max() + 1) if settings is None else settings
        self.curved, self.linear, noise, scale = np.exp(self.settings[: len(_PRIORS)]) * np.array(_PRIORS)[:, 0]
        self.noise = noise + _JITTER
        self._stretch = np.sqrt(scale * np.exp(self.settings[len(_PRIORS) :]))[groups]

    def between(self, a: Points, b: Points) -> np.ndarray:
        left, right = a.inputs * self._stretch, b.inputs * self._stretch
        products = left @ right.T
        return self.curved * _matern(left, right, products)[0] + self.linear * products + a.trend @ b.trend.T

    def variance(self, points: Points) -> np.ndarray:
        return self.curved + self.linear * ((points.inputs * self._stretch) ** 2).sum(1) + (points.trend**2).sum(1)

    def loss(self, points: Points, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The settings' negative log posterior, and its gradient."""
        inputs, identity = points.inputs * self._stretch, np.eye(len(values))
        products = inputs @ inputs.T
        curve, slope = _matern(inputs, inputs, products)
        covariance = self.curved * curve + self.linear * products + points.trend @ points.trend.T
        root = cholesky(covariance + self.noise * identity, lower=True)
        inverse = cho_solve((root, True), identity)
        weights = inverse @ values
        pull = (inverse - np.outer(weights, weights)) / 2
        bend = self.curved * pull * slope
        by_input = 2 * bend.sum(1) @ inputs**2 + (inputs * ((self.linear * pull - 2 * bend) @ inputs)).sum(0)
        shared = [
            self.curved * (pull * curve).sum(),
            self.linear * (pull * products).sum(),
            (self.noise - _JITTER) * pull.trace(),
            by_input.sum(),
        ]
        gradient = np.concatenate([shared, np.bincount(self.groups, by_input)])
        spreads = np.full(len(gradient), _WEIGHT_SPREAD)
        spreads[: len(_PRIORS)] = np.array(_PRIORS)[:, 1]
        loss = values @ weights / 2 + np.log(root.diagonal()).sum() + ((self.settings / spreads) ** 2).sum() / 2
        return loss, gradient + self.settings / spreads**2

    def fitted(self, points: Points, values: np.ndarray) -> "Kernel":
        found = minimize(
            lambda settings: Kernel(self.groups, settings).loss(points, values),
            self.settings,
            jac=True,
            method="L-BFGS-B",
            bounds=[(-7, 5)] * len(self.settings),
            options={"maxfun": 25, "maxiter": 20, "ftol": 1e-4},
        )
        return Kernel(self.groups, found.x)


class Posterior:
    """The first points have `values`. The rest are pending: they narrow the uncertainty and leave the mean alone."""

    def __init__(self, kernel: Kernel, points: Points, values: np.ndarray) -> None:
        self._kernel, self._points, known = kernel, points, len(values)
        covariance = kernel.between(points, points) + kernel.noise * np.eye(len(points.inputs))
        inverse = np.linalg.inv(covariance[:known, :known])
        surprises = inverse @ values / np.sqrt(inverse.diagonal())
        covariance[range(known), range(known)] += np.maximum(-surprises - _SURPRISE, 0) ** 2 / inverse.diagonal()
        self._root = cholesky(covariance, lower=True)
        self._whitened = solve_triangular(self._root[:known, :known], values, lower=True)

    def predict(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation, without the noise."""
        whitened = solve_triangular(self._root, self._kernel.between(self._points, points), lower=True)
        variance = self._kernel.variance(points) - (whitened**2).sum(0)
        return self._whitened @ whitened[: len(self._whitened)], np.sqrt(np.maximum(variance, 1e-9))
