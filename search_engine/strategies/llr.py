"""LLR-NAS (Lin et al., 2020): vary one super-block at a time, fit pseudo-gradients, and select by them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from search_engine.spaces.base import Decision
from search_engine.strategies.base import Choices, History, Strategy
from search_engine.strategies.cost_model import CostModel
from search_engine.strategies.pseudo_gradients import (
    Fit,
    LlrSettings,
    SuperBlock,
    designs_of,
    super_blocks,
    variants_of,
)

# Random networks predicted for a selection, and how many of them teach the rough cost model.
_DRAWN, _PRICED = 3000, 80
# The best few are priced by the search's estimator. A variant may cost this many MasterNets.
_CHECKED, _DEAREST_VARIANT = 12, 1.8
_RESOLUTIONS = 3


class Neighbourhood:
    """A MasterNet, and the networks around it."""

    def __init__(self, decisions: Sequence[Decision], master: Choices, settings: LlrSettings) -> None:
        self.master, self.settings = master, settings
        self.blocks = super_blocks(decisions, master, settings)
        self._place = next((at for at, decision in enumerate(decisions) if decision.name == "resolution"), None)
        options = range(1 if self._place is None else len(decisions[self._place].options))
        self.resolutions = sorted(options, key=lambda option: abs(option - self.resolution(master)))[:_RESOLUTIONS]

    def resolution(self, network: Choices) -> int:
        return 0 if self._place is None else network[self._place]

    def at_resolution(self, networks: np.ndarray, option: int | np.ndarray) -> np.ndarray:
        moved = networks.copy()
        if self._place is not None:
            moved[:, self._place] = option
        return moved

    def budgets(self, target: float) -> list[float]:
        return [share * target for share in sorted(set(self.settings.budgets), reverse=True)]

    def fit(self, history: History) -> Fit:
        return Fit(self.blocks, self.master, {c: o.accuracy for c, o in history.items() if o.accuracy is not None})

    def selected(self, networks: Sequence[Choices]) -> list[Choices]:
        """Those that are neither the MasterNet nor a variant of it."""
        near = {self.master, *(v for block in self.blocks for v in variants_of(block, self.master, networks))}
        return [network for network in networks if network not in near]

    def winners(self, history: History, target: float) -> list["Winner"]:
        """For each budget, the best predicted trial within it at each resolution; the most accurate of them first."""
        trials = [choices for choices, outcome in history.items() if outcome.accuracy is not None and outcome.cost]
        predicted = {c: p for c, p in zip(trials, self.fit(history).predict(trials), strict=True) if not np.isnan(p)}
        winners = []
        for budget, option in product(self.budgets(target), self.resolutions):
            within = [c for c in predicted if self.resolution(c) == option and (history[c].cost or 0) <= budget]
            if best := max(within, key=predicted.__getitem__, default=None):
                winners.append(Winner(budget, best, float(predicted[best])))
        return sorted(winners, key=lambda winner: (-winner.budget, -(history[winner.choices].accuracy or 0)))


class Winner(NamedTuple):
    budget: float
    choices: Choices
    predicted: float


class Llr(Strategy):
    """A search gives it the `neighbourhood` of its MasterNet, and says when it is time to `hurry` on to the selection.

    Without a search, each choice is a super-block, and the MasterNet is the first network.
    """

    neighbourhood: Neighbourhood | None = None
    hurry = False

    def propose(self, history: History) -> Choices:
        around, rng = self.neighbourhood or self._plain_neighbourhood(history), self.generator()
        if around.master not in history:
            return around.master
        variant = None if self.hurry else self._variant(around, history, rng, around.settings.variants)
        return variant or self._select(around, history, rng) or self._variant(around, history, rng) or self.uniform()

    def _plain_neighbourhood(self, history: History) -> Neighbourhood:
        pairs = enumerate(zip(self.problem.option_counts, self.problem.ordered, strict=True))
        decisions = [Decision(f"Choice {at}", "option", tuple(range(count)), ordered) for at, (count, ordered) in pairs]
        return Neighbourhood(decisions, next(iter([*self.problem.baselines, *history]), self.uniform()), LlrSettings())

    def _variant(
        self, around: Neighbourhood, history: History, rng: np.random.Generator, enough: float = np.inf
    ) -> Choices | None:
        """For the super-block that has the fewest."""
        dearest = _DEAREST_VARIANT * max(history[around.master].cost or 0, self.problem.reward.target or np.inf)
        useful = [c for c, o in history.items() if o.taken and not o.failed and (o.cost or 0) <= dearest]
        tried: dict[SuperBlock, list[Choices]] = {b: variants_of(b, around.master, useful) for b in around.blocks}
        for block in sorted((b for b in tried if len(tried[b]) < enough), key=lambda block: len(tried[block])):
            designs = block.most_telling(designs_of(block, tried[block]), rng)
            networks = np.tile(around.master, (len(designs), 1))
            networks[:, block.places] = designs
            for network in (c for c in map(tuple, networks.tolist()) if c not in history):
                if not self.problem.estimate or self.problem.estimate([network])[0] <= dearest:
                    return network
        return None

    @cached_property
    def _prices(self) -> dict[Choices, float]:
        counts, estimate = self.problem.option_counts, self.problem.estimate
        drawn = list(
            map(tuple, np.random.default_rng(self.seed).integers(counts, size=(_PRICED, len(counts))).tolist())
        )
        return {c: cost for c, cost in zip(drawn, estimate(drawn), strict=True) if cost > 0} if estimate else {}

    def _select(self, around: Neighbourhood, history: History, rng: np.random.Generator) -> Choices | None:
        """The best predicted new network, for the budget and resolution that have had the fewest."""
        fit = around.fit(history)
        drawn, gains = np.tile(around.master, (_DRAWN, 1)), np.zeros(_DRAWN)
        for part in fit.parts:
            own = part.gains(part.block.designs)
            picks = rng.choice(np.flatnonzero(~np.isnan(own)), _DRAWN)
            drawn[:, part.block.places], gains = part.block.designs[picks], gains + own[picks]
        drawn = drawn[np.argsort(-gains, kind="stable")]
        costs = self._prices | {choices: outcome.cost for choices, outcome in history.items() if outcome.cost}
        model = CostModel(self.problem, np.array(list(costs)), np.log(list(costs.values())))
        budgets = around.budgets(self.problem.reward.target or np.inf)

        def tier(cost: float) -> int:
            """The place of the smallest budget that it fits, or -1."""
            return sum(cost <= budget for budget in budgets) - 1

        earlier = around.selected([choices for choices, outcome in history.items() if outcome.taken])
        had = Counter(
            (tier(costs.get(c) or np.exp(model.predict(np.array([c]))[0])), around.resolution(c)) for c in earlier
        )
        for level, option in sorted(product(range(len(budgets)), around.resolutions), key=had.__getitem__):
            networks = around.at_resolution(drawn, option)
            tiers = (np.exp(model.predict(networks))[:, None] <= budgets).sum(1) - 1
            likely = [c for c in dict.fromkeys(map(tuple, networks[tiers == level].tolist())) if c not in history]
            for network in likely[:_CHECKED]:
                if not self.problem.estimate or tier(self.problem.estimate([network])[0]) == level:
                    return network
        return None
