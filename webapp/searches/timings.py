"""A search's networks measured again on other hosts, with no new training."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from search_engine.errors import InputError
from search_engine.latency.spec import MeasureFileJob, MeasureJob, Target
from search_engine.reports.hosts import retimed
from search_engine.reports.plotting import SERIES
from search_engine.reports.view import SearchView
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.hosts.models import Host
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.searches import reading
from webapp.searches.models import Candidate, Search, Timing

# The search's own host has the first colour.
MOST_TIMINGS = len(SERIES) - 1


def timings_of(search: Search) -> QuerySet[Timing]:
    return search.timings.select_related("host")


def lock_to_change(user: User, search: Search) -> None:
    check_can_change(user, search)
    get_object_or_404(Search.objects.select_for_update(no_key=True).only("id"), pk=search.pk)


def _job(search: Search, candidate: Candidate, host: Host, target: Target) -> Job:
    record, own = candidate.record, search.config.measure_on
    spec: MeasureJob | MeasureFileJob
    if record.exported and record.exported.repairs and (target.format, target.precision) == (own.format, own.precision):
        spec = MeasureFileJob(file=record.exported.bundle, target=target)
    else:
        thorough = record.number in search.state.finalists
        spec = MeasureJob(architecture=record.architecture, target=target, thorough=thorough)
    return Job(kind=spec.kind, payload=spec.plain(), candidate=candidate, host=host)


@transaction.atomic
def measure_again(user: User, search: Search, host: Host, target: Target) -> Timing:
    """Every trained network, the most accurate first. Asked again, it replaces the earlier times."""
    lock_to_change(user, search)
    host.check_can_time(target)
    if not (trained := list(search.candidates.filter(saved__trial__kind="train"))):
        raise InputError("This search has trained no network yet.")
    timing, _ = search.timings.get_or_create(host=host, target=target.plain())
    if search.timings.count() > MOST_TIMINGS:
        raise InputError(f"A search is measured again on at most {MOST_TIMINGS} targets. Remove one first.", "host")
    timing.jobs.all().delete()
    trained.sort(key=lambda candidate: -candidate.record.trained.val.value if candidate.record.trained else 0)
    jobs = Job.objects.bulk_create([_job(search, candidate, host, target) for candidate in trained], batch_size=500)
    timing.jobs.set(jobs)
    queue.announce(jobs[0])
    return timing


@transaction.atomic
def remove(user: User, timing: Timing) -> None:
    lock_to_change(user, timing.search)
    timing.jobs.all().delete()
    timing.delete()


@dataclass(frozen=True)
class Times:
    """By the networks' numbers. `failure` is the first failure's reason."""

    latencies_ms: dict[int, float]
    waiting: int
    failed: int
    failure: str

    @property
    def total(self) -> int:
        return len(self.latencies_ms) + self.waiting + self.failed


def times_of(timing: Timing) -> Times:
    rows = list(timing.jobs.order_by("id").values_list("candidate__number", "result__kind", "result__latency_ms"))
    latencies_ms = {number: latency_ms for number, _, latency_ms in rows if latency_ms}
    failed = sum(kind == "failed" for _, kind, _ in rows)
    first = timing.jobs.filter(result__kind="failed").order_by("id").defer("payload").first() if failed else None
    return Times(latencies_ms, len(rows) - len(latencies_ms) - failed, failed, first.failure if first else "")


def view_on(view: SearchView, timing: Timing | None) -> SearchView:
    return retimed(view, str(timing), times_of(timing).latencies_ms) if timing else view


def views_of(search: Search) -> list[tuple[str, SearchView]]:
    """The search's own first, each with its title."""
    own = reading.view_of(search)
    return [(search.timed_on, own), *((str(timing), view_on(own, timing)) for timing in timings_of(search))]
