"""A job's life: queued, claimed, and finished or handed back. Each change is one conditional update."""

from datetime import timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from search_engine.jobs import JOB, MAX_ATTEMPTS, PROCESS_DIED, TRAINER_KINDS, Failed
from search_engine.schema import Spec
from webapp.celery import CONTROL, SHORT, TRAIN, send
from webapp.jobs.models import SILENT_FOR, Job, Worker
from webapp.networks.reuse import remember

IMPORT = "import"
RESEND_AFTER = timedelta(seconds=2)
# An agent's heartbeats are few, so as not to disturb its timing, and there are none while it fetches a model.
MEASUREMENT_LOST_AFTER = timedelta(minutes=2)
WANTED = Q(paused=False) & (Q(search__isnull=True) | Q(search__status="running"))


def channel(host_id: int) -> str:
    return f"host_{host_id:d}"


def announce(job: Job) -> None:
    """Wake whoever runs this kind of job."""
    if job.host_id:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_notify(%s, '')", [channel(job.host_id)])
    else:
        send("run_job", job.pk, TRAIN if job.kind in TRAINER_KINDS else SHORT)


def enqueue(spec: Any, **fields: Any) -> Job:
    job = Job.objects.create(kind=spec.kind, payload=spec.plain(), **fields)
    announce(job)
    return job


def wake_search(search_id: int) -> None:
    send("advance", search_id, CONTROL)


def claim(jobs: QuerySet[Job], worker: str) -> Job | None:
    """The oldest of these that is still queued and wanted, now running; or None."""
    with transaction.atomic():
        queued = jobs.filter(WANTED, status=Job.Status.QUEUED).order_by("id")
        if job := queued.select_for_update(skip_locked=True, of=["self"]).first():
            job.status, job.attempt, job.worker, job.touched_at = Job.Status.RUNNING, job.attempt + 1, worker, Now()
            job.save(update_fields=["status", "attempt", "worker", "touched_at"])
    return job


def _held(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, attempt=job.attempt, status=Job.Status.RUNNING)


def heartbeat(job: Job) -> bool:
    """Save its progress. False if this attempt should stop."""
    held = _held(job).update(touched_at=Now(), progress=job.progress, curves=job.curves)
    return bool(held) and Job.objects.filter(WANTED, pk=job.pk).exists()


@transaction.atomic
def finish(job: Job, result: Spec) -> bool:
    """False if the job has passed to another attempt, whose result will count in place of this one."""
    if not _held(job).update(status=Job.Status.DONE, result=result.plain(), progress=1, curves={}, touched_at=Now()):
        return False
    if job.kind != IMPORT and not isinstance(result, Failed):
        remember(JOB.validate_python(job.payload), result, job.host)
    if job.search_id:
        wake_search(job.search_id)
    return True


def hand_back(job: Job, died: bool = False) -> None:
    if _held(job).update(status=Job.Status.QUEUED, deaths=F("deaths") + int(died), touched_at=Now()):
        announce(job)


def recover(jobs: QuerySet[Job]) -> None:
    """Try again those of these jobs that are running, whose process is known to be dead."""
    for job in jobs.filter(status=Job.Status.RUNNING):
        if job.deaths + 1 < MAX_ATTEMPTS:
            hand_back(job, died=True)
        else:
            finish(job, PROCESS_DIED)


def announce_queued(jobs: QuerySet[Job]) -> None:
    for job in jobs.filter(WANTED, status=Job.Status.QUEUED).order_by("id").defer("payload"):
        announce(job)


def sweep() -> None:
    """Make up for dead workers."""
    silent = Q(host=None, touched_at__lt=Now() - SILENT_FOR) | Q(touched_at__lt=Now() - MEASUREMENT_LOST_AFTER)
    recover(Job.objects.filter(silent))


def wake_idle_workers() -> None:
    """Make up for lost messages. None is sent for a busy worker, so they do not pile up behind a long training."""
    busy = Job.objects.filter(status=Job.Status.RUNNING).values("worker")
    waiting = Job.objects.filter(WANTED, status=Job.Status.QUEUED, host=None, touched_at__lt=Now() - RESEND_AFTER)
    for name, kinds in ((TRAIN, Q(kind__in=TRAINER_KINDS)), (SHORT, ~Q(kind__in=TRAINER_KINDS))):
        idle = Worker.alive().filter(queue=name).exclude(name__in=busy).count()
        for job in waiting.filter(kinds).order_by("id").defer("payload")[:idle]:
            announce(job)
