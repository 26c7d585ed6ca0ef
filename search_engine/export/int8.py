"""An int8 file that keeps the network's answers: calibrate it, check it, and leave what suffers most in float."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from search_engine.architecture.cost import count
from search_engine.architecture.graph import Graph
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.backends.quantisation import block_of
from search_engine.backends.weights import Weights, for_inference
from search_engine.export.calibration import Statistics, calibrate, observe, widened, with_headroom
from search_engine.export.formats import encode
from search_engine.export.samples import Samples, in_batches, outputs_of
from search_engine.export.spec import MOST_LOSS, loss_between
from search_engine.latency.spec import Target
from search_engine.training.tasks import task_of

# The error in the outputs at which repairs end, and that beyond which a file is not trusted whatever it scores.
_GOOD_ERROR, _MOST_ERROR = 0.1, 0.3
_LEAST_PROGRESS = 0.95
# Of the parameters, and of the MACs. With more, the file would be int8 only in name.
_MOST_IN_FLOAT = 0.5
# What a float block costs besides its own work, in converting its input and output.
_CONVERSION_SHARE = 0.05
_RANKING_IMAGES = 32


class Check(NamedTuple):
    """A file against the float network, in shares.

    `val_loss` is the validation score that it loses. The rest is its `Drift`, which is less noisy.
    """

    agreement: float
    val_loss: float
    likely_loss: float
    error: float

    @property
    def faithful(self) -> bool:
        return max(self.val_loss, self.likely_loss) <= MOST_LOSS and self.error <= _MOST_ERROR

    @property
    def good(self) -> bool:
        """Faithful with room to spare, since other images will not score quite the same."""
        return max(self.val_loss, self.likely_loss) <= MOST_LOSS / 2 and self.error <= _GOOD_ERROR


class Quantised(NamedTuple):
    content: bytes
    check: Check
    in_float: tuple[str, ...]
    statistics: Statistics

    @property
    def repairs(self) -> tuple[str, ...]:
        return (f"Left in float, as too sensitive for 8 bits: {', '.join(self.in_float)}.",) if self.in_float else ()


def _cost_shares(graph: Graph) -> dict[str, np.ndarray]:
    """Each block's share of the parameters and of the MACs."""
    shares: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    total = count(graph.layers)
    for layer in graph.layers[2:]:
        shares[block_of(layer)] += np.divide(count([layer]), total)
    return shares


def quantise(
    architecture: Architecture,
    weights: Weights,
    target: Target,
    samples: Samples,
    known: Statistics | None = None,
    deadline: float = math.inf,
    tick: Callable[[], None] = lambda: None,
) -> Quantised:
    """`known` is what the layers were seen to give on other images. No repair is begun that would pass `deadline`."""
    graph, weights = for_inference(build_graph(architecture), weights)
    statistics = observe(graph, weights, samples.calibration)
    if known:
        statistics = widened(known, statistics)
    elif samples.synthetic:
        statistics = with_headroom(statistics)
    task, shares = task_of(architecture), _cost_shares(graph)

    def run(content: bytes, every: int) -> tuple[np.ndarray, np.ndarray]:
        outputs = np.concatenate(list(outputs_of(content, in_batches(samples.checks[::every]), tick)))
        return outputs, task.answers(outputs)

    def value(answers: np.ndarray, every: int) -> float:
        val = samples.val[::every]
        return task.value(samples.data, val, answers[: len(val)]) if samples.data and len(val) else 0

    exact, wanted = run(encode(graph, weights, Target()), every=1)

    def attempt(in_float: set[str], every: int = 1) -> Quantised:
        equalised, quantisation = calibrate(graph, weights, statistics, frozenset(in_float))
        content = encode(graph, equalised, target, quantisation)
        outputs, answers = run(content, every)
        lost = loss_between(value(wanted[::every], every), value(answers, every))
        check = Check(task.agreement(answers, wanted[::every]), lost, *task.drift(outputs, exact[::every]))
        return Quantised(content, check, tuple(block for block in shares if block in in_float), statistics)

    started = time.monotonic()
    best = attempt(set())
    deadline -= time.monotonic() - started  # the time for one more attempt
    if best.check.good:
        return best
    # Each block's harm is the error with it alone in int8. Early ones tend to do most, so they are tried first.
    harm, halfway = dict.fromkeys(shares, 0.0), (time.monotonic() + deadline) / 2
    for block in shares:
        if time.monotonic() < halfway:
            harm[block] = attempt(set(shares) - {block}, -(-len(exact) // _RANKING_IMAGES)).check.error
    in_float: set[str] = set()
    for block in sorted(shares, key=lambda block: -(harm[block] ** 2) / (shares[block].sum() + _CONVERSION_SHARE)):
        if best.check.good or time.monotonic() > deadline:
            break
        if np.sum([shares[each] for each in in_float | {block}], axis=0).max() > _MOST_IN_FLOAT:
            continue
        in_float.add(block)
        tried = attempt(in_float)
        if (tried.check.faithful, _LEAST_PROGRESS * best.check.error) > (best.check.faithful, tried.check.error):
            best = tried
    return best
