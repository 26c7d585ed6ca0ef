"""What `auto` does beyond the suite that every strategy passes."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from benchmarks.tables import MOST_MEASUREMENTS, run_strategy, search
from search_engine.search.config import SearchConfig
from search_engine.search.machine import Search
from search_engine.strategies import make_strategy
from search_engine.strategies.base import Outcome, Problem
from search_engine.strategies.gaussian_process import Kernel, Points, Posterior
from search_engine.strategies.reward import Reward
from tests.support.simulation import DATA, simulate

COUNTS = (8,) * 6


def cost(choices):
    return float(np.dot(np.add(choices, 1), (1, 1, 1, 4, 4, 4)))


def accuracy(choices):
    """The cheap widths matter most."""
    return 95 - float(np.dot(1 / np.add(choices, 1), (4, 4, 4, 1, 1, 1)))


def widths(target=None, **more):
    return Problem(COUNTS, (True,) * len(COUNTS), Reward(target=target), **more)


def explored(**settings):
    """A search at the end of its trials, with one trainer and instant results."""
    machine = Search(SearchConfig.parse(settings), DATA)
    while tasks := machine.ask(1, 0):
        for task in tasks:
            machine.tell(task.id, simulate(task.job), 0)
    return machine, [candidate for candidate in machine.candidates if candidate.trial]


def test_with_a_target_it_trains_within_it_and_finds_the_best_despite_noise_and_collapses():
    rng = np.random.default_rng(0)

    def train(choices):
        return 10 if rng.random() < 0.1 else accuracy(choices) + rng.normal(0, 0.15)

    runs = [run_strategy("auto", widths(50), cost, train, 30, seed) for seed in range(3)]
    assert all(outcome.cost <= 50 for trained in runs for outcome in trained.values())
    best = max(accuracy(choices) for choices in np.ndindex(8, 8, 8, 3, 3, 3) if cost(choices) <= 50)
    assert np.mean([max(map(accuracy, trained)) for trained in runs]) > best - 0.3


def test_without_one_it_spreads_along_the_front_within_its_measurements():
    timed, trained = [], []
    search(COUNTS, True, lambda c: timed.append(c) or cost(c), lambda c: trained.append(c) or accuracy(c), 60, 0)
    assert len(timed) == len(set(timed)) <= MOST_MEASUREMENTS
    usual = np.quantile([cost(choices) for choices in timed[:200]], [0.1, 0.3, 0.5, 0.7, 0.9])
    assert np.bincount(np.searchsorted(usual, [cost(choices) for choices in trained]))[:5].min() >= 3


def test_with_little_evidence_it_stays_near_the_baseline_in_a_vast_space():
    baseline, growth = (4,) * 20, np.array([0.35] + [0.03] * 19)

    def estimate(networks):
        return np.exp(np.subtract(networks, baseline) @ growth)

    def steps_away(baselines, seed):
        problem = Problem((8,) * 20, (True,) * 20, Reward(target=1), baselines, estimate)
        proposal = make_strategy("auto", problem, seed).propose({baseline: Outcome(1, 0.9)})
        assert estimate(proposal) <= 1
        return np.abs(np.subtract(proposal, baseline)).sum()

    told, untold = (np.mean([steps_away(known, seed) for seed in range(4)]) for known in ((baseline,), ()))
    assert 0 < told < untold / 2


def test_a_pending_network_makes_its_neighbours_less_uncertain_and_no_better():
    points = Points(np.array([[0.0], [1.0], [3.0], [3.1]]), np.ones((4, 1)))
    kernel, values, neighbour = Kernel(np.array([0])), np.array([0.0, 1.0]), points.take(slice(3, 4))
    before, after = (Posterior(kernel, points.take(slice(n)), values).predict(neighbour) for n in (2, 3))
    assert after[0] == pytest.approx(before[0]) and after[1] < before[1] / 2


def test_the_kernel_learns_the_noise_by_a_true_gradient():
    rng = np.random.default_rng(0)
    points, kernel = Points(rng.uniform(-1, 1, (80, 3)), np.ones((80, 1))), Kernel(np.array([0, 0, 1]))
    for noise in (0.15, 0.8):
        values = np.sin(2 * points.inputs[:, 0]) + rng.normal(0, noise, 80)
        assert kernel.fitted(points, values).noise ** 0.5 == pytest.approx(noise, rel=0.3)
    numeric = approx_fprime(kernel.settings, lambda at: Kernel(kernel.groups, at).loss(points, values)[0], 1e-6)
    assert kernel.loss(points, values)[1] == pytest.approx(numeric, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("space", ["tiny", "pretrained"])
def test_a_search_times_a_few_networks_for_each_trial_and_trains_none_past_the_target(space):
    machine, trials = explored(trials=12, space=space)
    surveyed = len(machine.setup.space.baselines()) + len(machine.setup.space.extremes())
    assert len(trials) == 12 and all(map(machine.fits, trials))
    assert 12 < len(list(machine.candidates)) - surveyed <= 6 * 12
    assert 0 <= machine.state.latency_error < 0.3
