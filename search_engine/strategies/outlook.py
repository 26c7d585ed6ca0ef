"""How much a training of each network is expected to raise the front."""

import numpy as np
from scipy.special import ndtr

from search_engine.strategies.accuracy_model import Features, front_at, improvement, to_scores, worth
from search_engine.strategies.base import Choices, History, Problem
from search_engine.strategies.cost_model import CostModel
from search_engine.strategies.gaussian_process import Kernel, Points, Posterior

# With a target, the front matters from this share of it up, and the target itself has this much of the weight.
_LOWEST_SHARE, _TARGET_WEIGHT = 0.3, 0.5
# A target that the user did not give has this much, and what lies past it can be seen but not recommended.
_OWN_TARGET_WEIGHT, _WEIGHT_PAST_THE_TARGET = 0.2, 0.5
# Without one, it matters between these quantiles of the space's costs.
_USUAL, _BUDGETS = (0.025, 0.975), 39
# Settings fitted to a few trials, all chosen by the model itself, make it too sure.
_DOUBT = 1.15
# From this many timings on, the cost model tells a network's size better than its own timing does.
_TIMINGS_FOR_SIZES = 150
# These bound the time of a proposal, however long the search.
_MOST_TIMINGS, _MOST_TRIALS, _MOST_FITTED = 2000, 500, 200
# In log units: the doubt about a measured cost, and about one from the problem's estimator.
_EXACT, _ESTIMATE_ERROR = 1e-6, 0.05


def _most_telling(scores: np.ndarray, log_costs: np.ndarray, most: int) -> np.ndarray:
    """Positions of the latest trials, and of those nearest to the front."""
    shortfall = front_at(scores, log_costs) - scores
    shortfall[-most // 2 :] = -1
    return np.argsort(shortfall, kind="stable")[:most]


class Outlook:
    """The models of cost and accuracy for one history. `sample` is a uniform sample of the space."""

    def __init__(self, problem: Problem, history: History, sample: np.ndarray) -> None:
        self._problem, self._history, self._features = problem, history, Features(problem)
        self._costs = {choices: outcome.cost for choices, outcome in history.items() if outcome.cost}
        self.cheapest = sorted(self._costs, key=self._costs.__getitem__)[:1]
        self.learn_costs({})
        self._sizes = self._cost_model if len(self._costs) >= _TIMINGS_FOR_SIZES else None
        self._aim(sample)
        done = [c for c, outcome in history.items() if outcome.accuracy is not None or outcome.failed]
        self._pending = [c for c, o in history.items() if o.taken and o.accuracy is None and not o.failed][-64:]
        self.trials = len(done)
        # A failure counts as the worst result, which keeps the search away from what causes it.
        worst = min((o.accuracy for o in history.values() if o.accuracy is not None), default=0.0)
        accuracies = np.array([worst if (a := history[choices].accuracy) is None else a for choices in done])
        scores = to_scores(accuracies, log_costs := self.log_costs(done))
        kept = _most_telling(scores, log_costs, _MOST_TRIALS)
        self._done, self._scores = [done[at] for at in kept], scores[kept]

    def _array(self, networks: list[Choices]) -> np.ndarray:
        return np.array(networks, dtype=int).reshape(len(networks), len(self._problem.option_counts))

    def learn_costs(self, estimates: dict[Choices, float]) -> None:
        self._costs |= estimates
        latest = list(self._costs)[-_MOST_TIMINGS:]
        self._cost_model = CostModel(self._problem, self._array(latest), np.log([self._costs[c] for c in latest]))

    def log_costs(self, networks: list[Choices]) -> np.ndarray:
        logs = np.log([self._costs.get(choices, np.nan) for choices in networks])
        if len(unknown := np.flatnonzero(np.isnan(logs))):
            logs[unknown] = self._cost_model.predict(self._array([networks[at] for at in unknown]))
        return logs

    def _aim(self, sample: np.ndarray) -> None:
        """Set the log budgets within which the best accuracy counts, and their weights."""
        if (target := self._problem.reward.target) and self._problem.reach > 1:
            costs = [target, *self._costs.values()]
            steps = np.linspace(np.log(min(costs)), np.log(min(self._problem.reach * target, max(costs))), _BUDGETS)
            self._budgets = np.append(steps[1:], np.log(target))
            weights = np.where(steps[1:] <= np.log(target), 1, _WEIGHT_PAST_THE_TARGET)
            self._weights = np.append((1 - _OWN_TARGET_WEIGHT) * weights / weights.sum(), _OWN_TARGET_WEIGHT)
            self._centre, self._spread = self._budgets.mean(), 0.6
        elif target:
            top = min(np.log(target), np.log(max(self._costs.values(), default=target)) + 0.5)
            self._budgets = top + np.linspace(np.log(_LOWEST_SHARE), 0, _BUDGETS)
            self._weights = (1 - _TARGET_WEIGHT) * np.exp(self._budgets) / np.exp(self._budgets).sum()
            self._weights[-1] += _TARGET_WEIGHT
            self._centre, self._spread = self._budgets.mean(), 0.6
        else:
            # Predictions spread less than costs do, by the model's error.
            misses = self._cost_model.error * np.random.default_rng(0).normal(size=len(sample))
            usual = self._cost_model.predict(sample) + misses
            self._budgets = np.quantile(usual, np.linspace(*_USUAL, _BUDGETS))
            self._weights = np.full(_BUDGETS, 1 / _BUDGETS)
            self._centre, self._spread = usual.mean(), max(usual.std(), 0.01)

    def _points(self, networks: list[Choices], log_costs: np.ndarray) -> tuple[Points, np.ndarray]:
        choices = self._array(networks)
        # A network that runs faster than its size suggests is a find, and no less accurate for it.
        sizes = self._sizes.predict(choices) if self._sizes else log_costs
        return self._features.of(choices, (sizes - self._centre) / self._spread)

    def fit(self, settings: list[float], refit: bool) -> list[float]:
        """Learn from the trials, with these settings of the kernel or with better ones. Gives those used."""
        tried, known = self._done + self._pending, len(self._done)
        log_costs = self.log_costs(tried)
        points, expected = self._points(tried, log_costs)
        values = self._scores - expected[:known]
        kernel = Kernel(self._features.groups, np.array(settings) if settings else None)
        if refit:
            rows = _most_telling(self._scores, log_costs[:known], _MOST_FITTED)
            kernel = kernel.fitted(points.take(rows), values[rows])
        self._posterior = Posterior(kernel, points, values)
        # The model's view of a trial is the mark to beat, not its own lucky or unlucky result.
        means = self._posterior.predict(points)[0] + expected
        within = np.where(log_costs[:, None] <= self._budgets, means[:, None], -np.inf)
        # A budget with no trial in it yet loses much: on the whole front, more than anything else.
        self._marks = within.max(0, initial=means.min(initial=0) - (0.5 if self._problem.reward.target else 10))
        self.leaders = list(dict.fromkeys(tried[at] for at in np.argsort(-within, 0, kind="stable")[:2].flat))
        return kernel.settings.tolist()

    def gains(self, networks: list[Choices]) -> np.ndarray:
        """The expected improvement of the best accuracy within a budget, as the mean over the budgets."""
        log_costs = self.log_costs(networks)
        points, expected = self._points(networks, log_costs)
        mean, deviation = self._posterior.predict(points)
        gains = improvement((mean + expected)[:, None], _DOUBT * deviation[:, None], self._marks)
        if self._problem.reward.target:
            # In points, the wide gaps among cheap networks would draw the trials away from the target.
            gains /= worth(self._marks)
            # So would the sheer uncertainty about networks far below the lowest budget.
            gains *= np.exp(2 * np.minimum(log_costs - self._budgets[0], 0))[:, None]
        errors = np.array([self._cost_error(choices) for choices in networks])
        fits = ndtr((self._budgets + 5 * _EXACT - log_costs[:, None]) / errors[:, None])
        # Where nothing can gain, the cheapest come first: they lead towards a tight target.
        return (gains * fits) @ self._weights - 1e-9 * log_costs

    def _cost_error(self, choices: Choices) -> float:
        if choices in self._history and self._history[choices].cost:
            return _EXACT
        return _ESTIMATE_ERROR if choices in self._costs else self._cost_model.error
