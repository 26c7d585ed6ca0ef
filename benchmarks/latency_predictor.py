"""The latency predictor against real timings: python -m benchmarks.latency_predictor TIMINGS_FILE

Timings that the file already holds are used again.
"""

import json
import sys
from pathlib import Path

import numpy as np

from search_engine.agent.timing import time_model
from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.export.files import model_file
from search_engine.latency.predictor import LatencyPredictor, at_one_speed
from search_engine.latency.spec import Measured, Target
from search_engine.spaces.builtin import builtin_space

LEARNED, HELD_OUT = 200, 60


def timings(networks: list[Architecture], path: Path) -> list[Measured]:
    known = path.read_text().splitlines() if path.exists() else []
    for network in networks[len(known) :]:
        known.append(json.dumps(time_model(model_file(network), Target().plain())))
        path.write_text("\n".join(known))
    return [Measured.model_validate_json(line) for line in known[: len(networks)]]


def describe(predicted: np.ndarray, measured: np.ndarray) -> str:
    errors = np.abs(predicted / measured - 1)
    median, most = np.percentile(errors, [50, 90])
    return f"{np.mean(errors <= 0.1):.0%} within 10%; median error {median:.1%}, 90th percentile {most:.1%}"


def main(path: Path) -> None:
    space = builtin_space("mnasnet", (224, 224))
    counts = [len(decision.options) for decision in space.decisions]
    draws = np.random.default_rng(0).integers(counts, size=(LEARNED + HELD_OUT, len(counts)))
    networks = [space.architecture(tuple(choices), 3, 1000) for choices in draws.tolist()]
    # The held-out networks are timed twice, to show how well a timing predicts itself.
    timed = timings(networks + networks[LEARNED:], path)
    measured, again = np.split(np.array([each.latency_ms for each in timed]), [len(networks)])
    for known in (5, 20, 50, LEARNED):
        predictor = LatencyPredictor(networks[:known], at_one_speed(timed[:known]))
        own = f"; its own estimate {predictor.error:.1%}" if predictor.error else ""
        print(f"after {known}: {describe(predictor.predict_ms(networks[LEARNED:]), measured[LEARNED:])}{own}")
    # A search fits again after each timing, and so predicts at the host's speed of the moment.
    speeds = np.array([at_one_speed(timed[:at])[0] for at in range(LEARNED, len(networks))])
    following = predictor.predict_ms(networks[LEARNED:]) * speeds / speeds[0]
    print(f"after {LEARNED}, following the host's speed: {describe(following, measured[LEARNED:])}")
    macs = np.array([count(build_graph(network).layers).macs for network in networks])
    line = np.polyfit(macs[:LEARNED], measured[:LEARNED], 1, w=1 / measured[:LEARNED])
    print(f"a line through MACs: {describe(np.polyval(line, macs[LEARNED:]), measured[LEARNED:])}")
    print(f"a second timing: {describe(again, measured[LEARNED:])}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
