"""LLR-NAS's regression: how accuracy changes as each super-block moves away from the MasterNet's."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from search_engine.schema import Spec
from search_engine.spaces.base import Choices, Decision

# No variant changes these: each resolution has winners of its own, and weights do not carry over to another backbone.
_KEPT = ("resolution", "backbone")
# Ordered, but each makes a block type of its own, as in the paper.
_TYPE_SIZES = ("kernel", "se_ratio")
_MOST_DESIGNS, _SURE = 1000, 1 - 1e-6


class LlrSettings(Spec):
    """`masters` are trained for `master_epochs`, or twice a trial's length. `budgets` are shares of the target."""

    masters: int = Field(default=3, ge=1, le=32)
    master_epochs: float | None = Field(default=None, gt=0, le=10_000)
    variants: int = Field(default=9, ge=1, le=200)
    fit: Literal["pooled", "paper"] = "pooled"
    budgets: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(default=(1, 0.6, 0.3), min_length=1, max_length=8)


class Term(NamedTuple):
    """A slope is for one unit of `size`. Terms of one `group` are of use only together."""

    name: str
    group: str
    size: Decision | None = None


class SuperBlock:
    """The decisions of one part of the network, and their places in a list of choices."""

    def __init__(self, decisions: Mapping[int, Decision], master: Choices, by_type: bool) -> None:
        self.places, self._decisions, self._by_type = list(decisions), list(decisions.values()), by_type
        self.name, self.own = self._decisions[0].group, np.array(master)[self.places]
        self._sizes = [at for at, d in enumerate(self._decisions) if d.ordered and d.name not in _TYPE_SIZES]
        self._kinds = [at for at in range(len(decisions)) if at not in self._sizes]
        counts = [len(decision.options) for decision in self._decisions]
        if prod(counts) <= _MOST_DESIGNS:
            self.designs = np.array(list(product(*map(range, counts))))
        else:
            rng = np.random.default_rng(0)
            drawn = rng.integers(counts, size=(_MOST_DESIGNS, len(counts)))
            kept = rng.random(drawn.shape) < rng.random((_MOST_DESIGNS, 1))  # so that many are near the MasterNet's
            self.designs = np.unique([self.own, *np.where(kept, self.own, drawn)], axis=0)
        self._types = np.unique(self.designs[:, self._kinds], axis=0)
        self._offsets = [(at, option) for at in self._kinds for option in range(counts[at]) if option != self.own[at]]

    def _option(self, at: int, option: int) -> str:
        decision = self._decisions[at]
        return f"{decision.name.replace('_', ' ')} {decision.options[option]}".removeprefix("operation ")

    @property
    def terms(self) -> list[Term]:
        sizes = [self._decisions[at] for at in self._sizes]
        if self._by_type:
            types = [", ".join(map(self._option, self._kinds, row)) for row in self._types]
            return [Term(f"{size.name} of {name}".removesuffix(" of "), name, size) for name in types for size in sizes]
        offsets = [self._option(*offset) for offset in self._offsets]
        return [*(Term(size.name, size.name, size) for size in sizes), *(Term(name, name) for name in offsets)]

    def features(self, designs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each design's value for each term, and whether its prediction rests on that term."""
        changes = np.zeros((len(designs), len(self._sizes)))
        for column, at in enumerate(self._sizes):
            values = np.array(self._decisions[at].options, float)
            changes[:, column] = values[designs[:, at]] - values[self.own[at]]
        if self._by_type:
            of_type = (designs[:, None, self._kinds] == self._types).all(2) & (designs != self.own).any(1)[:, None]
            needs = of_type.repeat(len(self._sizes), axis=1)
            return needs * np.tile(changes, len(self._types)), needs
        values = np.column_stack([changes, *(designs[:, at] == option for at, option in self._offsets)])
        return values, values != 0

    def most_telling(self, tried: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Its designs, beginning with those that would settle the most terms beside the ones tried."""
        known, terms = self.features(tried)[0], self.terms
        inverse, values = np.linalg.pinv(known), self.features(self.designs)[0]
        new = values - values @ inverse @ known
        length = (new**2).sum(1, keepdims=True)
        settled = (inverse * known.T).sum(1) + new**2 * (length > 1e-9) / np.maximum(length, 1e-9) > _SURE
        groups = np.array([term.group for term in terms])
        whole = sum((settled[:, groups == group].all(1) for group in set(groups)), np.zeros(len(values)))
        slopes = settled[:, [term.size is not None for term in terms]].sum(1)
        return self.designs[np.lexsort((rng.random(len(values)), length[:, 0] <= 1e-9, -slopes, -whole))]


def super_blocks(decisions: Sequence[Decision], master: Choices, settings: LlrSettings) -> list[SuperBlock]:
    groups: dict[str, dict[int, Decision]] = {}
    for place, decision in enumerate(decisions):
        if len(decision.options) > 1 and decision.name not in _KEPT:
            groups.setdefault(decision.group, {})[place] = decision
    return [SuperBlock(group, master, settings.fit == "paper") for group in groups.values()]


def variants_of(block: SuperBlock, master: Choices, networks: Sequence[Choices]) -> list[Choices]:
    """Those that differ from the MasterNet in this super-block alone."""
    differs = np.array(networks, int).reshape(-1, len(master)) != master
    alone = differs.any(1) & ~np.delete(differs, block.places, axis=1).any(1)
    return [networks[at] for at in np.flatnonzero(alone).tolist()]


def designs_of(block: SuperBlock, networks: Sequence[Choices]) -> np.ndarray:
    return np.array([[network[place] for place in block.places] for network in networks], int).reshape(
        len(networks), len(block.places)
    )


class BlockFit:
    """Least squares with no intercept. A term that the variants leave open has NaN, and so has all that rests on it."""

    def __init__(self, block: SuperBlock, variants: Sequence[Choices], gains: Sequence[float]) -> None:
        self.block, self.variants = block, variants
        values = block.features(designs_of(block, variants))[0]
        inverse = np.linalg.pinv(values)
        solution, shares = inverse @ np.array(gains), (inverse * values.T).sum(1)
        self.gradients = np.where(shares > _SURE, solution, np.nan)
        self.spare = len(variants) - round(shares.sum())
        self.squared_error = float(((values @ solution - gains) ** 2).sum())
        self.spreads = np.sqrt((inverse**2).sum(1))

    def gains(self, designs: np.ndarray) -> np.ndarray:
        values, needs = self.block.features(designs)
        unfounded = (needs & np.isnan(self.gradients)).any(1) | ((designs != self.block.own).any(1) & ~needs.any(1))
        return np.where(unfounded, np.nan, values @ np.nan_to_num(self.gradients))


class Fit:
    """`accuracies` holds the MasterNet's own, after the same fine-tuning as the others."""

    def __init__(self, blocks: Sequence[SuperBlock], master: Choices, accuracies: Mapping[Choices, float]) -> None:
        self.master, self.master_accuracy = master, accuracies.get(master, np.nan)
        self.parts = []
        for block in blocks:
            variants = variants_of(block, master, list(accuracies)) if master in accuracies else []
            self.parts.append(BlockFit(block, variants, [accuracies[v] - self.master_accuracy for v in variants]))

    @property
    def noise(self) -> float | None:
        """The deviation of a variant from the fit, if there are more variants than the fit needs."""
        spare = sum(part.spare for part in self.parts)
        return (sum(part.squared_error for part in self.parts) / spare) ** 0.5 if spare else None

    def predict(self, networks: Sequence[Choices]) -> np.ndarray:
        gains = (part.gains(designs_of(part.block, networks)) for part in self.parts)
        return sum(gains, np.full(len(networks), self.master_accuracy))

    def caveats(self) -> list[str]:
        """What there were too few samples for."""
        short = [
            f"{part.block.name} ({np.isnan(part.gradients).sum()} of {len(part.gradients)} terms)"
            for part in self.parts
            if np.isnan(part.gradients).any()
        ]
        notes = [f"LLR-NAS had too few variants to fit {', '.join(short)}; no winner rests on those."] if short else []
        if self.noise is None and any(part.variants for part in self.parts):
            notes.append("Its fit had no variant to spare, so it cannot tell a gradient from noise.")
        return notes
