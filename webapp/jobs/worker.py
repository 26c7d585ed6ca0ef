"""Celery's tasks. Each worker is one warm process on one queue, and runs its jobs in that process."""

import copy
import logging
import math
import os
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from celery import signals
from django.db import InterfaceError, OperationalError, close_old_connections
from django.db.models.functions import Now

from search_engine.errors import Stopped
from search_engine.jobs import JOB, guarded, run_job
from search_engine.schema import Spec
from search_engine.workplace import Workplace
from webapp.celery import CONTROL, TRAIN, app
from webapp.datasets.importing import run_import
from webapp.files import get_store
from webapp.jobs import queue
from webapp.jobs.models import HEARTBEAT_S, Job, Worker
from webapp.searches.executor import advance
from webapp.searches.models import Search

log = logging.getLogger(__name__)
SWEEP_EVERY_S = 2.0
T = TypeVar("T")


class _ThisProcess:
    name = ""
    job: Job | None = None
    stop_job = False
    closing = False


this = _ThisProcess()


def _every(seconds: float, action: Callable[[], None]) -> None:
    def repeat() -> None:
        while True:
            try:
                close_old_connections()
                action()
            except Exception:
                log.exception("A periodic task failed.")
            time.sleep(seconds)

    threading.Thread(target=repeat, daemon=True).start()


def _patiently(action: Callable[[], T]) -> T:
    """Wait out a restart of Postgres."""
    while True:
        try:
            close_old_connections()
            return action()
        except (OperationalError, InterfaceError) as error:
            if this.closing:
                raise
            log.warning("Waiting for the database: %s", error)
            time.sleep(1)


def _sweep() -> None:
    queue.sweep()
    for search_id in Search.objects.filter(status=Search.Status.RUNNING).values_list("id", flat=True):
        queue.wake_search(search_id)  # its clock moves on even when no job ends


@signals.celeryd_after_setup.connect
def _prepare(sender: str, instance: Any, **_: Any) -> None:
    this.name, (own_queue,) = sender, instance.app.amqp.queues.consume_from

    def beat() -> None:
        Worker.objects.update_or_create(name=this.name, defaults={"queue": own_queue, "seen_at": Now()})
        if (job := this.job) and not queue.heartbeat(job) and job is this.job:
            this.stop_job = True

    _patiently(lambda: queue.recover(Job.objects.filter(worker=this.name, host=None)))
    _every(HEARTBEAT_S, beat)
    if own_queue == CONTROL:
        _every(SWEEP_EVERY_S, _sweep)
    if own_queue == TRAIN:
        from search_engine.training.loop import prepare_process

        prepare_process(int(os.environ.get("ARCHSCOUT_THREADS", 1)))


@signals.worker_shutting_down.connect
def _close(**_: Any) -> None:
    this.closing = True


def _workplace(job: Job) -> Workplace:
    def report(done: float) -> bool:
        job.progress = done
        return not (this.stop_job or this.closing)

    def show(curves: dict[str, Any]) -> None:
        job.curves = copy.deepcopy(curves)  # the heartbeat saves it from another thread

    deadline = math.inf
    if job.search and job.deadline_s:
        deadline = time.monotonic() + job.deadline_s - job.search.now_s()
    device = os.environ.get("ARCHSCOUT_DEVICE", "cpu")
    return Workplace(get_store(), f"jobs/{job.pk}", device, deadline, report, job.attempt, show)


@app.task(name="run_job")
def run(job_id: int) -> None:
    if not (job := queue.claim(Job.objects.filter(pk=job_id), this.name)):
        return  # delivered twice, or its search has stopped
    place = _workplace(job)
    this.job, this.stop_job = job, False
    result: Spec
    try:
        if job.dataset:
            result = guarded(run_import, job.dataset, place)
        else:
            result = run_job(JOB.validate_python(job.payload), place)
        if not _patiently(lambda: queue.finish(job, result)):
            place.store.delete(place.output(""))
    except Stopped:
        queue.hand_back(job)
    finally:
        this.job = None
    if not Job.objects.filter(pk=job.pk).exists():  # its search was cancelled or deleted meanwhile
        place.store.delete(place.folder)


app.task(name="advance")(advance)
