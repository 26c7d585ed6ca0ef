"""Latency predictors fitted to a host's stored measurements."""

import time
from typing import NamedTuple

from django.db.models import Count, F, Max, QuerySet

from search_engine.architecture.spec import Architecture
from search_engine.latency.predictor import LEAST_FOR_ERROR, LatencyPredictor, at_one_speed
from search_engine.latency.spec import Measured, Target
from search_engine.schema import digest
from webapp.hosts.models import Host
from webapp.networks.models import Measurement

_MOST_NETWORKS, _MOST_TARGETS = 200, 50
# A running search adds measurements all the time, and a fit is too slow to repeat on each keystroke.
_REFIT_AFTER_S = 120


class Fit(NamedTuple):
    """Without enough networks to know its error, there is no predictor."""

    networks: int
    predictor: LatencyPredictor | None = None
    measured_ms: tuple[float, float] | None = None


class _Kept(NamedTuple):
    fit: Fit
    newest: int | None
    at: float


_fits: dict[str, _Kept] = {}


def measured_targets() -> list[tuple[Host, Target]]:
    """Each host with the ways of running a model that it has timed, the commonest first."""
    current = Measurement.objects.filter(machine=F("host__machine")).values("host", "target")
    rows = list(current.annotate(count=Count("id")).order_by("-count")[:_MOST_TARGETS])
    Host.local()
    return [
        (host, target)
        for host in Host.objects.all()
        for target in [Target.parse(row["target"]) for row in rows if row["host"] == host.pk] or [Target()]
    ]


def _fit(measurements: QuerySet[Measurement]) -> Fit:
    latest = measurements.values("network").annotate(last=Max("id")).order_by("-last").values("last")[:_MOST_NETWORKS]
    rows = Measurement.objects.filter(id__in=latest).order_by("id").values_list("network__architecture", "result")
    if len(rows) < LEAST_FOR_ERROR:
        return Fit(len(rows))
    latencies_ms = at_one_speed([Measured.parse(result) for _, result in rows])
    predictor = LatencyPredictor([Architecture.parse(architecture) for architecture, _ in rows], latencies_ms)
    return Fit(len(rows), predictor, (min(latencies_ms), max(latencies_ms)))


def fit_for(target: Target, host: Host) -> Fit:
    key = digest([host.pk, host.machine, target.plain()])
    kept = _fits.get(key)
    if kept and time.monotonic() - kept.at < _REFIT_AFTER_S:
        return kept.fit
    measurements = Measurement.objects.filter(host=host, machine=host.machine, target=target.plain())
    newest = measurements.aggregate(newest=Max("id"))["newest"]
    fit = kept.fit if kept and kept.newest == newest else _fit(measurements)
    if fit.predictor:
        _fits[key] = _Kept(fit, newest, time.monotonic())
    return fit
