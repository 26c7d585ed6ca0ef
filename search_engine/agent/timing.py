"""The timing loop."""

from __future__ import annotations

import time
from typing import Any, Callable

import numpy as np

from search_engine.agent.quiet import quiet_machine
from search_engine.agent.runtimes import Target, load

_WARM_UP_RUNS, _WARM_UP_S = 2, 0.01
_ROUND_RUNS, _ROUND_S = 3, 0.015
_TIGHT = 0.02
MAX_SAMPLES = 200
# The rounds that must agree, and the seconds after which a machine that stays noisy is taken as it is.
_QUICK, _THOROUGH = (3, 0.4), (20, 1.5)


def _round(run: Callable[[], object], least_runs: int, least_s: float) -> list[float]:
    samples: list[float] = []
    end = time.perf_counter() + least_s
    while True:
        started = time.perf_counter()
        run()
        now = time.perf_counter()
        samples.append((now - started) * 1000)
        if now >= end and len(samples) >= least_runs:
            return samples


def sample_latency(run: Callable[[], object], thorough: bool = False) -> list[float]:
    """Warm up, then time rounds until the last few agree. Gives their samples in milliseconds."""
    needed, patience_s = _THOROUGH if thorough else _QUICK
    _round(run, _WARM_UP_RUNS, _WARM_UP_S)
    rounds: list[list[float]] = []
    give_up = time.perf_counter() + patience_s
    while True:
        rounds.append(_round(run, _ROUND_RUNS, _ROUND_S))
        medians = [np.median(samples) for samples in rounds[-needed:]]
        low, high = np.percentile(medians, [10, 90])
        if len(rounds) >= needed and high - low <= _TIGHT * low:
            rounds = rounds[-needed:]
            break
        if len(rounds) >= _QUICK[0] and time.perf_counter() > give_up:
            break
    samples = np.concatenate(rounds)
    return samples[:: -(-len(samples) // MAX_SAMPLES)].round(6).tolist()


def time_model(model: bytes, target: Target, thorough: bool = False) -> dict[str, Any]:
    loaded = load(model, target)
    with quiet_machine():
        return {"samples_ms": sample_latency(loaded.run, thorough), "runtime_version": loaded.version}
