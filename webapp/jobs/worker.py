"""Celery's tasks. Each worker is one warm process on one queue, and runs its jobs in that process."""

import copy
import logging
import math
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from celery import signals
from django.db import InterfaceError, InternalError, OperationalError, close_old_connections
from django.db.models.functions import Now

from search_engine.errors import Stopped
from search_engine.jobs import JOB, Failed, guarded, run_job
from search_engine.schema import Spec
from search_engine.store import StoreUnavailable
from search_engine.workplace import Workplace
from webapp.celery import CONTROL, TRAIN, app
from webapp.datasets.importing import run_import
from webapp.files import get_store
from webapp.hosts.models import Host
from webapp.jobs import leftovers, queue, sharing
from webapp.jobs.models import HEARTBEAT_S, Deployment, Job, Worker
from webapp.searches.executor import advance

log = logging.getLogger(__name__)
T = TypeVar("T")
DEVICE = os.environ.get("ARCHSCOUT_DEVICE", "cpu")
_INTERRUPT = signal.SIGUSR2
_REST_AFTER_TROUBLE_S, _LONGEST_START_S = 3, 10
# On a large server a periodic task takes longer, and then runs less often.
_PERIODIC_SHARE = 0.02


class _ThisProcess:
    name = queue = trouble = ""
    job: Job | None = None
    # The job that should save its work and stop, and the one whose work nobody wants any more.
    stopping: Job | None = None
    cancelled: Job | None = None
    closing = False


this = _ThisProcess()


def _every(seconds: float, action: Callable[[], None], share: float = math.inf) -> None:
    def repeat() -> None:
        while True:
            started = time.monotonic()
            try:
                close_old_connections()
                action()
            except Exception:
                log.exception("A periodic task failed.")
            time.sleep(max(seconds, min(3600, (time.monotonic() - started) / share)))

    threading.Thread(target=repeat, daemon=True).start()


def _patiently(action: Callable[[], T]) -> T:
    """Wait out a restart of Postgres."""
    while True:
        try:
            close_old_connections()
            return action()
        except (OperationalError, InterfaceError, InternalError) as error:
            if this.closing:
                raise
            log.warning("Waiting for the database: %s", error)
            time.sleep(1)


def _beat() -> None:
    state = {"queue": this.queue, "device": DEVICE, "trouble": this.trouble, "seen_at": Now()}
    if not Worker.objects.filter(name=this.name).update(**state):
        Worker.objects.create(name=this.name, **state)
    if (job := this.job) and not queue.heartbeat(job):
        if this.stopping is job and not Job.objects.filter(pk=job.pk).exists():
            this.cancelled = job
            signal.raise_signal(_INTERRUPT)
        this.stopping = job


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Ends a cancelled job that has not asked for a while whether to go on, as when it scores a large split."""
    callers = [caller.f_code for caller, _ in traceback.walk_stack(frame)]
    # A library that is half imported would stay broken.
    importing = any(code.co_filename.startswith("<frozen importlib") for code in callers)
    if this.job is this.cancelled and _work.__code__ in callers and not importing:
        raise Stopped


def _let_the_server_start() -> None:
    """Importing torch would take the cores from the parts that a user is waiting for. The agent is the last of them."""
    give_up = time.monotonic() + _LONGEST_START_S
    while not _patiently(lambda: Host.local().online) and time.monotonic() < give_up:
        time.sleep(0.2)


def prepare_trainer() -> None:
    if sys.platform == "linux":  # short of memory, the kernel should take a trainer and not the database
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("800")
    from search_engine.training.loop import prepare_process

    prepare_process(int(os.environ.get("ARCHSCOUT_THREADS", 1)))


@signals.celeryd_after_setup.connect
def _prepare(sender: str, instance: Any, **_: Any) -> None:
    this.name, (this.queue,) = sender, instance.app.amqp.queues.consume_from
    _patiently(lambda: queue.recover(Job.objects.filter(worker=this.name, host=None)))
    signal.signal(_INTERRUPT, _interrupt)
    _every(HEARTBEAT_S, _beat)
    if this.queue == CONTROL:
        from webapp.jobs import upkeep  # the studies are slow to import

        _every(upkeep.SWEEP_EVERY_S, upkeep.Sweeper())
        _every(upkeep.TIDY_EVERY_S, leftovers.tidy, _PERIODIC_SHARE)
    if this.queue == TRAIN:
        _let_the_server_start()
        prepare_trainer()


@signals.worker_shutting_down.connect
def _close(**_: Any) -> None:
    this.closing = True


def _workplace(job: Job) -> Workplace:
    def report(done: float) -> bool:
        job.progress = done
        return not (this.stopping is job or this.closing)

    def show(curves: dict[str, Any]) -> None:
        job.curves = copy.deepcopy(curves)  # the heartbeat saves it from another thread

    deadline = math.inf
    if job.search and job.deadline_s:
        deadline = time.monotonic() + job.deadline_s - job.search.now_s()
    return Workplace(get_store(), f"jobs/{job.pk}", DEVICE, deadline, report, job.attempt, show)


def _claim(job_id: int) -> Job | None:
    if (code := os.environ.get("ARCHSCOUT_CODE")) and not Deployment.objects.filter(code=code).exists():
        return None  # the server was upgraded, and this machine's launcher is about to say so
    if this.queue == TRAIN:  # a message only wakes a trainer, which takes the job whose turn it is
        return sharing.claim_training(this.name)
    return queue.claim(Job.objects.filter(pk=job_id), this.name)


def _work(job: Job, place: Workplace) -> Spec:
    if job.dataset:
        return run_import(job.dataset, place)
    return run_job(JOB.validate_python(job.payload), place)


@app.task(name="run_job")
def run(job_id: int) -> None:
    if not (job := _patiently(lambda: _claim(job_id))):
        return  # delivered twice, or its search has stopped
    place = _patiently(lambda: _workplace(job))
    this.job = job
    try:
        result = guarded(_work, job, place)
        this.trouble = ""
        if not _patiently(lambda: queue.finish(job, result)):
            log.warning("The result of %s came too late, and is dropped.", job)
        if isinstance(result, Failed) and "CUDA error" in result.reason:
            signal.raise_signal(signal.SIGTERM)  # it may spoil every later job of this process, which is started again
    except StoreUnavailable as error:
        log.warning("%s is handed back. %s", job, error)
        this.trouble = str(error)
        _patiently(lambda: queue.hand_back(job))
        time.sleep(_REST_AFTER_TROUBLE_S)
    except Stopped:
        _patiently(lambda: queue.hand_back(job))
    finally:
        this.job = None


@app.task(name="advance")
def advance_search(search_id: int) -> None:
    close_old_connections()
    advance(search_id)
