"""The timing loop.

Whatever else a machine does only adds to a run's time, and neighbours on a shared cache add a fifth for seconds on
end. So a latency is the median of the fastest stretch of consecutive runs, and all runs are kept beside it.
"""

from __future__ import annotations

import math
import os
import time
from typing import Any, Callable, NamedTuple

import numpy as np

from search_engine.agent.conditions import Speed, core_speed, temperature_c
from search_engine.agent.quiet import quiet_machine
from search_engine.agent.runtimes import Target, load

MAX_SAMPLES = 200
# Each is at least this many runs and this many seconds.
_WARM_UP, _ROUND = (2, 0.01), (3, 0.005)
# An estimate is tight when the latest rounds' median is this near to the fastest round.
_TIGHT, _LATEST_ROUNDS = 0.02, 8
# A pass that does not get tight ends after this time plus this many runs, or at the longest.
_PATIENCE_S, _PATIENCE_RUNS, _LONGEST_S = 0.12, 60, 0.5
# A pass is disturbed if it ended this far from tight, if the core was this many times slower than usual, or if the
# core ran other programs for this share of the fastest round.
_LOOSE, _SLOW, _DISPLACED = 0.05, 1.1, 0.1
# The undisturbed passes wanted and the most that are made; trainers go on in the pause between two.
_QUICK, _THOROUGH, _PAUSE_S = (1, 3), (3, 6), 0.1


class _Round(NamedTuple):
    median_ms: float
    off_core: float
    samples_ms: list[float]


class _Pass(NamedTuple):
    disturbed: bool
    worth_repeating: bool
    latency_ms: float
    spread: float
    speed: Speed
    held_s: float
    samples_ms: list[float]


def _round(run: Callable[[], object], least_runs: int, least_s: float) -> _Round:
    samples: list[float] = []
    processor_s, began = time.process_time(), time.perf_counter()
    while True:
        started = time.perf_counter()
        run()
        now = time.perf_counter()
        samples.append((now - started) * 1000)
        if now - began >= least_s and len(samples) >= least_runs:
            off_core = 1 - (time.process_time() - processor_s) / (now - began)
            return _Round(sorted(samples)[len(samples) // 2], off_core, samples)


def _pass(run: Callable[[], object], on_cpu: bool) -> _Pass:
    with quiet_machine():
        began = time.perf_counter()
        _round(run, *_WARM_UP)
        rounds: list[_Round] = []
        while True:
            rounds.append(_round(run, *_ROUND))
            fastest, latest = min(rounds), sorted(each.median_ms for each in rounds[-_LATEST_ROUNDS:])
            spread = latest[len(latest) // 2] / fastest.median_ms - 1
            patience_s = min(_PATIENCE_S + _PATIENCE_RUNS * fastest.median_ms / 1000, _LONGEST_S)
            tight = len(rounds) >= _LATEST_ROUNDS and spread <= _TIGHT
            if tight or (len(rounds) >= 3 and time.perf_counter() - began > patience_s):
                break
        speed = core_speed() if on_cpu else Speed()
        held_s = time.perf_counter() - began
    jostled = spread > _LOOSE or (on_cpu and fastest.off_core > _DISPLACED)
    # A slowdown that has outlasted the repeats of earlier measurements would only cost the trainers more time.
    passing = jostled or speed.slowdown > _SLOW * max(1, speed.lately)
    samples = [sample for each in rounds for sample in each.samples_ms]
    return _Pass(jostled or speed.slowdown > _SLOW, passing, fastest.median_ms, spread, speed, held_s, samples)


def sample_latency(run: Callable[[], object], thorough: bool = False, on_cpu: bool = True) -> dict[str, Any]:
    """Time passes until enough are undisturbed and agree. The middle one of the fastest gives the latency."""
    wanted, most = _THOROUGH if thorough else _QUICK
    passes: list[_Pass] = []
    while True:
        passes.append(_pass(run, on_cpu))
        kept = sorted(passes, key=lambda each: each.latency_ms)[:wanted]
        settled = sum(not each.worth_repeating for each in passes) >= wanted
        if len(passes) == most or (settled and kept[wanted // 2].latency_ms <= (1 + _TIGHT) * kept[0].latency_ms):
            break
        time.sleep(_PAUSE_S)
    chosen, samples = kept[wanted // 2], np.concatenate([each.samples_ms for each in kept])
    return {
        "latency_ms": round(chosen.latency_ms, 6),
        "samples_ms": samples[:: math.ceil(len(samples) / MAX_SAMPLES)].round(6).tolist(),
        "conditions": {
            "passes": len(passes),
            "disturbed": chosen.disturbed and sum(not each.disturbed for each in passes) < wanted,
            "spread": round(chosen.spread, 4),
            "probe_ms": chosen.speed.probe_ms,
            "slowdown": round(chosen.speed.slowdown, 3),
            "held_s": round(sum(each.held_s for each in passes), 4),
            "load": round(os.getloadavg()[0], 2),
            "temperature_c": temperature_c(),
        },
    }


def time_model(model: bytes, target: Target, thorough: bool = False) -> dict[str, Any]:
    loaded = load(model, target)
    on_cpu = target["provider"] in ("cpu", "openvino")
    return {**sample_latency(loaded.run, thorough, on_cpu), "runtime_version": loaded.version}
