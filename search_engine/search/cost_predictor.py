"""What a search expects a network to cost before it has been timed."""

from collections.abc import Sequence

import numpy as np

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.latency.predictor import LatencyPredictor, at_one_speed
from search_engine.search.context import Context
from search_engine.spaces.base import Choices

# More would teach the predictor little, and a restored search builds the graph of each again.
_MOST_MEASUREMENTS = 250


class CostPredictor:
    def __init__(self, search: Context) -> None:
        self._search = search
        self._learned: tuple[list[tuple[int, float]], LatencyPredictor] | None = None

    @property
    def latency(self) -> LatencyPredictor:
        """Learned from the latest measurements."""
        candidates = self._search.candidates
        timings = [(c.number, c.latency_ms) for c in candidates if c.latency_ms][-_MOST_MEASUREMENTS:]
        if not self._learned or self._learned[0] != timings:
            architectures = [candidates[number].architecture for number, _ in timings]
            measurements = [measured for number, _ in timings if (measured := candidates[number].measured)]
            self._learned = timings, LatencyPredictor(architectures, at_one_speed(measurements))
        return self._learned[1]

    def estimate(self, networks: Sequence[Choices]) -> np.ndarray:
        """The strategies' `Estimator`. MACs and parameters are counted, and so are exact."""
        search, cost = self._search, self._search.config.reward.cost
        architectures = [search.setup.architecture(choices) for choices in networks]
        if cost == "latency_ms":
            costs = self.latency.predict_ms(architectures)
        else:
            costs = np.array([getattr(count(build_graph(network).layers), cost) for network in architectures])
        return np.where([self._is_of_no_use(network) for network in architectures], np.nan, costs)

    def _is_of_no_use(self, network: Architecture) -> bool:
        config = self._search.config
        too_large = (
            config.max_file_mb and config.file_mb(count(build_graph(network).layers).params) > config.max_file_mb
        )
        return bool(too_large or self._search.candidates.find(network))
