"""The latency predictor, on a made-up host whose prices differ from its guesses."""

from math import prod

import numpy as np
import pytest

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.latency.predictor import LEAST_FOR_ERROR, LatencyPredictor
from search_engine.spaces.builtin import builtin_space


def host_ms(network):
    """Depthwise convolutions and each layer's overhead are very dear here."""
    layers = build_graph(network).layers
    depthwise = count(layer for layer in layers if layer.groups > 1).macs
    values = sum(prod(layer.shape) for layer in layers if layer.op == "conv")
    return (count(layers).macs + 60 * depthwise + 20 * values) / 1e6 + 0.1 * sum(x.op == "conv" for x in layers)


@pytest.fixture(scope="module")
def timed():
    space = builtin_space("tiny", (32, 32))
    counts = [len(decision.options) for decision in space.decisions]
    draws = np.random.default_rng(0).integers(counts, size=(160, len(counts))).tolist()
    networks = [space.architecture(tuple(choices), 3, 10) for choices in draws]
    return networks, np.array([host_ms(network) for network in networks])


def error_on_the_rest(predictor, timed):
    networks, latencies = timed
    return np.percentile(np.abs(predictor.predict_ms(networks[100:]) / latencies[100:] - 1), 90)


def test_it_improves_with_measurements(timed):
    few, many = (error_on_the_rest(LatencyPredictor(timed[0][:n], timed[1][:n]), timed) for n in (1, 100))
    assert many < 0.05 < few


def test_disturbed_timings_do_not_mislead_it(timed):
    disturbed = timed[1][:100] * np.where(np.arange(100) % 8, 1, 2.5)
    assert error_on_the_rest(LatencyPredictor(timed[0][:100], disturbed), timed) < 0.06


def test_its_error_is_that_of_held_out_networks(timed):
    networks, noisy = timed[0], timed[1] * np.random.default_rng(1).lognormal(0, 0.1, 160)
    predictor = LatencyPredictor(networks[:100], noisy[:100])
    assert predictor.error == pytest.approx(error_on_the_rest(predictor, (networks, noisy)), rel=0.35)
    assert LatencyPredictor(networks[: LEAST_FOR_ERROR - 1], noisy[: LEAST_FOR_ERROR - 1]).error is None
