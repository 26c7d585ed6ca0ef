"""Latency predictors fitted to the local host's stored measurements."""

import time
from typing import NamedTuple

from django.db.models import Count, Max, QuerySet

from search_engine.architecture.spec import Architecture
from search_engine.latency.predictor import LEAST_FOR_ERROR, LatencyPredictor
from search_engine.latency.spec import Measured, Target
from search_engine.schema import digest
from webapp.hosts.models import Host
from webapp.networks.models import Measurement

_MOST_NETWORKS = 200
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


def _measurements(host: Host) -> QuerySet[Measurement]:
    return Measurement.objects.filter(host=host, machine=host.machine)


def measured_targets() -> list[Target]:
    """The ways of running a model that the host has timed, the commonest first."""
    rows = _measurements(Host.local()).values("target").annotate(count=Count("id")).order_by("-count")[:20]
    return [Target.parse(row["target"]) for row in rows] or [Target()]


def _fit(measurements: QuerySet[Measurement]) -> Fit:
    latest = measurements.values("network").annotate(last=Max("id")).order_by("-last").values("last")[:_MOST_NETWORKS]
    rows = Measurement.objects.filter(id__in=latest).order_by("id").values_list("network__architecture", "result")
    if len(rows) < LEAST_FOR_ERROR:
        return Fit(len(rows))
    latencies_ms = [Measured.parse(result).latency_ms for _, result in rows]
    predictor = LatencyPredictor([Architecture.parse(architecture) for architecture, _ in rows], latencies_ms)
    return Fit(len(rows), predictor, (min(latencies_ms), max(latencies_ms)))


def fit_for(target: Target) -> Fit:
    host = Host.local()
    key = digest([host.pk, host.machine, target.plain()])
    kept = _fits.get(key)
    if kept and time.monotonic() - kept.at < _REFIT_AFTER_S:
        return kept.fit
    measurements = _measurements(host).filter(target=target.plain())
    newest = measurements.aggregate(newest=Max("id"))["newest"]
    fit = kept.fit if kept and kept.newest == newest else _fit(measurements)
    if fit.predictor:
        _fits[key] = _Kept(fit, newest, time.monotonic())
    return fit
