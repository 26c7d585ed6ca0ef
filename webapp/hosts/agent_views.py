"""The server's side of the agent's protocol. A host's token opens these three calls, for its own jobs, and no more."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from search_engine.errors import InputError
from search_engine.jobs import Failed, model_to_time
from search_engine.latency.spec import Measured, MeasureJob
from search_engine.schema import Name, Spec, parse_document
from webapp.accounts.models import fingerprint
from webapp.hosts.models import Host
from webapp.jobs import queue
from webapp.jobs.models import Job

LONG_POLL_S = 5
View = Callable[..., HttpResponse]


class Machine(Spec):
    processor: Name
    cores: int | None
    runtimes: dict[Name, Name]


def _as_host(view: View) -> View:
    @login_not_required
    @csrf_exempt
    @wraps(view)
    def authenticated(request: HttpRequest, **arguments: Any) -> HttpResponse:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not (host := Host.objects.filter(fingerprint=fingerprint(token)).first()):
            return JsonResponse({"detail": "No host has this token."}, status=401)
        try:
            return view(request, host, **arguments)
        except InputError as error:
            return JsonResponse(error.by_field(), status=400)

    return authenticated


def _wait_for_job(host: Host) -> Job | None:
    waiting = Job.objects.filter(host=host)
    database = connection.connection
    database.execute(f"LISTEN {queue.channel(host.pk)}")
    try:
        if job := queue.claim(waiting, str(host)):
            return job
        list(database.notifies(timeout=LONG_POLL_S, stop_after=1))
        # The agent asks again at once. Were it gone by now, a job claimed here would be handed to no one.
        return None
    finally:
        database.execute("UNLISTEN *")


@_as_host
@require_POST
def claim(request: HttpRequest, host: Host) -> HttpResponse:
    machine = Machine.parse(parse_document(request.body, "request.json"))
    Host.objects.filter(pk=host.pk).update(machine=machine.plain(), seen_at=timezone.now())
    # An agent does one job at a time, so any that it still holds was lost in a crash.
    queue.recover(Job.objects.filter(host=host))
    if not (job := _wait_for_job(host)):
        return HttpResponse(status=204)
    spec = MeasureJob.parse(job.payload)
    return JsonResponse(
        {"id": job.pk, "attempt": job.attempt, "target": spec.target.plain(), "thorough": spec.thorough}
    )


def _held(host: Host, job_id: int, attempt: int) -> Job:
    return get_object_or_404(Job, pk=job_id, host=host, attempt=attempt, status=Job.Status.RUNNING)


@_as_host
@require_GET
def model(request: HttpRequest, host: Host, job_id: int, attempt: int) -> HttpResponse:
    content = model_to_time(MeasureJob.parse(_held(host, job_id, attempt).payload))
    return HttpResponse(content, content_type="application/octet-stream")


@_as_host
@require_POST
def result(request: HttpRequest, host: Host, job_id: int, attempt: int) -> HttpResponse:
    job, body = _held(host, job_id, attempt), parse_document(request.body, "request.json")
    queue.finish(job, Failed(reason=str(body["error"])) if "error" in body else Measured.parse(body))
    return HttpResponse(status=204)
