"""A stored search as the pages and the API show it."""

import io
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from threading import Lock

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from search_engine.reports.html import report_html
from search_engine.reports.tables import write_trials
from search_engine.reports.view import ACTIVITIES, Row, SearchView, share_done
from search_engine.strategies.reward import Reward
from webapp.celery import TRAIN
from webapp.files import download
from webapp.jobs.models import Job, Worker
from webapp.searches.models import Search


def searches() -> QuerySet[Search]:
    return Search.objects.select_related("dataset", "host", "owner").defer("strategy_state")


def find_search(search_id: int | str) -> Search:
    return get_object_or_404(searches(), pk=search_id)


class _Rows:
    """One search's rows, brought up to date by reading only the candidates that have changed."""

    def __init__(self) -> None:
        self._lock, self._revision = Lock(), 0
        self._by_number: dict[int, Row] = {}

    def current(self, search: Search) -> list[Row]:
        with self._lock:
            if search.revision > self._revision:
                for candidate in search.candidates.filter(revision__gt=self._revision).order_by("number"):
                    self._by_number[candidate.number] = Row.of(candidate.record)
                self._revision = search.revision
            return list(self._by_number.values())


@lru_cache(maxsize=64)
def _rows(search_id: int) -> _Rows:
    return _Rows()


def view_of(search: Search, reward: Reward | None = None) -> SearchView:
    return SearchView(search.config, search.state, _rows(search.pk).current(search), reward)


@dataclass(frozen=True)
class Progress:
    activity: str
    share: float
    elapsed_s: float
    left_s: float | None


def is_kept_waiting(search: Search) -> bool:
    """Whether all its jobs stand in a queue. Its budget is not charged for that time."""
    jobs = list(search.jobs.filter(told=False).values_list("status", "created_at"))
    just_now = timezone.now() - timedelta(seconds=2)
    return bool(jobs) and all(status == Job.Status.QUEUED and created_at < just_now for status, created_at in jobs)


def _activity(search: Search) -> str:
    if search.status != Search.Status.RUNNING:
        return search.get_status_display()
    steps = {task.step for task in search.state.open_tasks.values()}
    its_jobs = Job.objects.filter(Q(search=search) | Q(dataset=search.dataset_id)).exclude(status=Job.Status.DONE)
    if troubled := Worker.alive().exclude(trouble="").filter(name__in=its_jobs.values("worker")).first():
        return troubled.trouble
    if not search.dataset.imported:
        return "Waiting for the dataset to be read"
    if "measure" in steps and not search.host.online:
        return f"Waiting for the agent on {search.host}"
    if steps & {"pace", "primer", "trial", "rung", "final"} and is_kept_waiting(search):
        return "Waiting for a free trainer" if Worker.alive().filter(queue=TRAIN) else "Waiting for a worker to join"
    return ACTIVITIES[search.state.phase]


def progress_of(search: Search) -> Progress:
    elapsed_s = search.now_s()
    share = share_done(search.config, search.state, search.trials_done, elapsed_s)
    going = search.status in (Search.Status.RUNNING, Search.Status.STOPPED) and share > 0
    left_s = elapsed_s / share - elapsed_s if going else None
    return Progress(_activity(search), share, elapsed_s, left_s)


def trials_csv(search: Search) -> HttpResponse:
    output = io.StringIO()
    write_trials(output, view_of(search))
    return download(output.getvalue(), f"{search.name} trials", "csv", "text/csv; charset=utf-8")


def report(search: Search) -> HttpResponse:
    return download(report_html(search.name, view_of(search)), search.name, "html", "text/html; charset=utf-8")
