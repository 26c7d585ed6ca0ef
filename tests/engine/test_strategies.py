"""One suite that every strategy passes, and the evidence that PPO learns."""

import json

import numpy as np
import pytest

from benchmarks.tables import Table, late_samples, run_strategy, search
from search_engine.strategies import STRATEGIES, make_strategy
from search_engine.strategies.base import Outcome, Problem
from search_engine.strategies.reward import HARD, SOFT, Reward

PROBLEM = Problem((4, 1, 3, 5, 2, 4, 4), (True, False, False, True, False, True, True), Reward(target=9))
every_strategy = pytest.mark.parametrize("name", STRATEGIES)


def cost(choices):
    return 1.0 + sum(choices)


def accuracy(choices):
    return 0.9 - 0.02 * sum(abs(choice - best) for choice, best in zip(choices, (3, 0, 1, 0, 1, 2, 1), strict=True))


def drive(name, seed, steps, restart=False, open_at_once=1):
    strategy, history, pending, proposed = make_strategy(name, PROBLEM, seed), {}, [], []
    for step in range(steps):
        proposed.append(choices := strategy.propose(history))
        history.setdefault(choices, Outcome())
        pending.append(choices)
        if len(pending) == open_at_once:
            done = pending.pop(step % open_at_once)
            history[done] = Outcome(cost(done), None if step % 7 == 3 else accuracy(done))
            strategy.observe(done, *history[done][:2])
        if restart:
            strategy = make_strategy(name, PROBLEM, seed, json.loads(json.dumps(strategy.state())))
    return proposed, strategy


@every_strategy
def test_proposals_are_in_the_space_with_results_late_and_missing(name):
    proposed, _ = drive(name, 0, 40, open_at_once=4)
    assert all(
        0 <= c < n and type(c) is int
        for choices in proposed
        for c, n in zip(choices, PROBLEM.option_counts, strict=True)
    )
    assert len(set(proposed)) > 30


@every_strategy
def test_a_seed_fixes_the_proposals_even_across_restarts(name):
    assert drive(name, 1, 30)[0] == drive(name, 1, 30, restart=True)[0] != drive(name, 2, 30)[0]


@every_strategy
def test_the_state_does_not_grow(name):
    early, late = (len(json.dumps(drive(name, 0, steps)[1].state())) for steps in (40, 160))
    assert late < 1.2 * early + 10


@every_strategy
def test_a_small_space_is_used_up_and_the_search_ends(name):
    problem = Problem((2, 1, 3), (False,) * 3, Reward(target=2))
    assert len(run_strategy(name, problem, cost, lambda choices: 50, budget=20, seed=0)) == 6


@pytest.mark.parametrize("name", sorted(STRATEGIES.keys() - {"random"}))
def test_it_finds_better_networks_than_random(name):
    def late_accuracy(name):
        runs = [run_strategy(name, PROBLEM, cost, lambda c: 100 * accuracy(c), 120, seed) for seed in range(3)]
        return np.mean([outcome.accuracy for run in runs for outcome in list(run.values())[60:]])

    assert late_accuracy(name) > late_accuracy("random") + 0.03


def test_the_reward_is_the_papers():
    soft, hard = (Reward(target=75, alpha=alpha, beta=beta) for alpha, beta in (SOFT, HARD))
    assert soft.value(0.7 * 1.05, 150) == pytest.approx(soft.value(0.7, 75), rel=1e-3)
    assert [hard.value(0.7, ms) for ms in (30, 75, 150)] == [0.7, 0.7, 0.35]


def test_the_table_interface_keeps_to_its_budget():
    trained = []
    search(
        PROBLEM.option_counts, False, cost, lambda choices: trained.append(choices) or 100 * accuracy(choices), 30, 0
    )
    assert len(trained) == len(set(trained)) == 30


@pytest.fixture(scope="module")
def table(shared_data):
    return Table(shared_data / "nas" / "macro_cifar10_macs.csv")


class TestPpoOnATable:
    def test_it_beats_random(self, table):
        ppo, random = (late_samples(table, name, table.reward(0.5), seeds=3)[1] for name in ("ppo", "random"))
        assert ppo.mean() > np.percentile(random, 85)

    def test_a_tighter_hard_target_gives_faster_samples_gathered_under_it(self, table):
        tight, loose = table.reward(0.15, HARD), table.reward(0.5, HARD)
        fast, slow = (late_samples(table, "ppo", reward, seeds=3)[0] for reward in (tight, loose))
        assert np.median(fast) < 0.85 * np.median(slow)
        assert np.mean(fast <= tight.target) > 0.7 and np.mean(slow <= loose.target) > 0.7

    def test_the_soft_reward_spreads_them_on_both_sides_of_the_target(self, shared_data):
        table = Table(shared_data / "nas" / "nb201_cifar100_galaxy_s7.csv")
        rewards = [table.reward(0.75, exponents) for exponents in (SOFT, HARD)]
        soft, hard = (np.mean(late_samples(table, "ppo", reward, seeds=3)[0] <= reward.target) for reward in rewards)
        assert 0.25 < soft < 0.75 < hard
