"""What a space holds, cheaply enough to show on each keystroke: its reference, and the costs of random networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import DatasetInfo
from search_engine.detection.design import fit_to_data
from search_engine.latency.predictor import LatencyPredictor
from search_engine.schema import Spec
from search_engine.spaces.base import Choices
from search_engine.spaces.builtin import Space
from search_engine.strategies.reward import Cost

# Networks are drawn in rounds of about this many primitive layers, so a deep space answers as soon as a shallow one.
_LAYERS_A_ROUND = 1500
_ENOUGH_NETWORKS, MOST_ROUNDS = 400, 40
_BINS = 28
_IMAGENET = (3, 1000)


class Spread(Spec):
    """One cost over random networks. `counts` has equal bins on a log scale, from `least` to `most`.

    Those two also cover the space's extremes. `within_target` is the share of the random networks.
    """

    reference: float
    least: float
    median: float
    most: float
    counts: tuple[int, ...]
    within_target: float | None


class Preview(Spec):
    """`size` counts lists of choices. The latency is predicted. More rounds add networks until it is `complete`."""

    size: int
    reference: Architecture
    sampled: int
    complete: bool
    spreads: dict[Cost, Spread]


@dataclass(frozen=True)
class Subject:
    """A space, built for some data or else for ImageNet, and the predictor of its latency if there is one."""

    space: Space
    data: DatasetInfo | None = field(hash=False)
    predictor: LatencyPredictor | None = None

    def architecture(self, choices: Choices) -> Architecture:
        if not self.data:
            return self.space.architecture(choices, *_IMAGENET)
        # Boxes may all be of one class, which a classifier refuses.
        return fit_to_data(
            self.space.architecture(choices, self.data.channels, max(2, len(self.data.classes))), self.data
        )

    def costs(self, networks: Sequence[Choices]) -> dict[Cost, np.ndarray]:
        architectures = [self.architecture(choices) for choices in networks]
        params, macs = np.array([count(build_graph(network).layers) for network in architectures], float).T
        latency: dict[Cost, np.ndarray] = {}
        if self.predictor:
            latency["latency_ms"] = self.predictor.predict_ms(architectures)
        return latency | {"macs": macs, "params": params}


@lru_cache(maxsize=64)
def _landmarks(subject: Subject) -> dict[Cost, np.ndarray]:
    space = subject.space
    return subject.costs([space.reference.choices, space.baselines()[0].choices, *space.extremes()])


@lru_cache(maxsize=1024)
def _round(subject: Subject, number: int, networks: int) -> dict[Cost, np.ndarray]:
    # The same draws for every edit, so that the plots move only by what the edit changed.
    option_counts = [len(decision.options) for decision in subject.space.decisions]
    draws = np.random.default_rng(number).random((networks, len(option_counts))) * option_counts
    return subject.costs([tuple(choices) for choices in draws.astype(int).tolist()])


def _spread(landmarks: np.ndarray, sample: np.ndarray, target: float | None) -> Spread:
    least, most = min(landmarks.min(), sample.min()), max(landmarks.max(), sample.max())
    places = np.log(sample / least) / (np.log(most / least) or 1)
    return Spread(
        reference=landmarks[0],
        least=least,
        median=np.median(sample),
        most=most,
        counts=np.histogram(places.clip(0, 1), _BINS, (0, 1))[0].tolist(),
        within_target=np.mean(sample <= target) if target else None,
    )


def preview(subject: Subject, targets: dict[Cost, float | None], rounds: int = 1) -> Preview:
    """Earlier rounds are remembered, so asking for one more costs only that one."""
    reference = subject.architecture(subject.space.reference.choices)
    each = max(2, _LAYERS_A_ROUND // len(build_graph(reference).layers))
    needed = min(MOST_ROUNDS, -(-_ENOUGH_NETWORKS // each))
    drawn = [_round(subject, number, each) for number in range(min(rounds, needed))]
    return Preview(
        size=subject.space.size,
        reference=reference,
        sampled=each * len(drawn),
        complete=rounds >= needed,
        spreads={
            cost: _spread(landmarks, np.concatenate([costs[cost] for costs in drawn]), targets.get(cost))
            for cost, landmarks in _landmarks(subject).items()
        },
    )
