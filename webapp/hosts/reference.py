"""A fixed network that each agent times now and then, to show how its host's speed drifts."""

from functools import cache
from statistics import median
from typing import NamedTuple

from search_engine.architecture.presets import PRESETS
from search_engine.latency.spec import Measured, MeasureJob, Target
from webapp.hosts.models import Host

TITLE = "MobileNetV2 at 96 px"
# Two days of an agent's timings.
_KEPT = 288
# The sparkline reaches at least this far to each side of the usual latency.
_LEAST_RANGE = 0.1


@cache
def _job(target: Target) -> MeasureJob:
    return MeasureJob(architecture=PRESETS["mobilenet-v2"].replace(resolution=(96, 96)), target=target)


def job_for(host: Host) -> MeasureJob:
    return _job(machine.reference_target if (machine := host.described) else Target())


def record(host: Host, measured: Measured) -> None:
    host.references.create(latency_ms=measured.latency_ms)
    host.references.filter(pk__in=host.references.order_by("-id").values("pk")[_KEPT:]).delete()


class Drift(NamedTuple):
    latencies_ms: list[float]

    @property
    def usual_ms(self) -> float:
        return median(self.latencies_ms)

    @property
    def latest(self) -> float:
        """As a share of the usual latency: 0.05 is 5% slower."""
        return self.latencies_ms[-1] / self.usual_ms - 1

    @property
    def in_words(self) -> str:
        return f"{abs(self.latest):.1%} {'below' if self.latest < 0 else 'above'}"

    @property
    def points(self) -> str:
        """For an SVG polyline in a box of 100 by 2, with the usual latency across the middle."""
        usual_ms, steps = self.usual_ms, max(1, len(self.latencies_ms) - 1)
        shares = [latency_ms / usual_ms - 1 for latency_ms in self.latencies_ms]
        reach = max(_LEAST_RANGE, *map(abs, shares))
        return " ".join(f"{100 * at / steps:.2f},{1 - share / reach:.3f}" for at, share in enumerate(shares))


def drift_of(host: Host) -> Drift | None:
    latencies_ms = [timing.latency_ms for timing in host.references.all()]
    return Drift(latencies_ms) if latencies_ms else None
