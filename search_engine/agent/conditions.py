"""The state of the machine while a model is timed."""

from __future__ import annotations

import os
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from search_engine.agent.quiet import machine_file

_PROBES, _REMEMBERED, _LATELY = 25, 1000, 6
_BLOCK = bytes(range(256)) * 16


def _probe_s() -> float:
    """A fixed sum that stays in the nearest cache, so that only the core's own speed shows in it."""
    times = []
    for _ in range(_PROBES):
        started = time.perf_counter()
        for _ in range(32):
            zlib.adler32(_BLOCK)
        times.append(time.perf_counter() - started)
    return float(np.median(times))


class Speed(NamedTuple):
    """The probe's time, how many times slower than usual that is, and the least of such figures lately."""

    probe_ms: float | None = None
    slowdown: float = 1.0
    lately: float = 1.0


def core_speed() -> Speed:
    """Call it under the timing lock, which guards the record of earlier probes."""
    now_s = _probe_s()
    # Each Python has a record of its own, since each has its own build of the probe.
    with machine_file(f"speed-{zlib.crc32(os.fsencode(sys.base_prefix)):x}") as record:
        content = os.read(record, 8 * _REMEMBERED)
        past_s = np.append(np.frombuffer(content, count=len(content) // 8), now_s)[-_REMEMBERED:]
        with suppress(OSError):  # a full disk must not fail a measurement
            os.pwrite(record, past_s.tobytes(), 0)
    usual_s = float(np.percentile(past_s, 25))
    return Speed(round(now_s * 1000, 6), now_s / usual_s, float(past_s[-_LATELY:].min()) / usual_s)


def temperature_c() -> float | None:
    """Of the hottest sensor, where Linux shows any."""
    readings = []
    for sensor in Path("/sys/class/thermal").glob("thermal_zone*/temp"):
        with suppress(OSError, ValueError):
            readings.append(int(sensor.read_text()) / 1000)
    return max(readings, default=None)


def peak_memory_mb() -> float:
    """The most that this process has held in main memory."""
    if sys.platform == "linux":  # where getrusage would include the peak of the parent that started it
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
