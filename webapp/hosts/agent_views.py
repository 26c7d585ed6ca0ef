"""The server's side of the agent's protocol. A host's token opens these calls, for its own jobs, and no more."""

from collections.abc import Callable
from functools import wraps
from threading import Semaphore
from typing import Any, cast

from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.text import slugify
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from search_engine.errors import InputError
from search_engine.jobs import JOB, Failed, guarded, model_to_time
from search_engine.latency.spec import Measured, MeasureFileJob, MeasureJob
from search_engine.schema import parse_document
from search_engine.store import StoreUnavailable
from search_engine.workplace import Workplace
from webapp.accounts.models import fingerprint
from webapp.files import get_store
from webapp.hosts import attaching, reference
from webapp.hosts.machines import Machine
from webapp.hosts.models import Host
from webapp.jobs import queue
from webapp.jobs.models import Job

LONG_POLL_S = 5
# A waiting agent holds one of the web server's 16 threads, so any more ask once a second.
_waiting_room = Semaphore(8)
View = Callable[..., HttpResponse]
Timing = MeasureJob | MeasureFileJob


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


def _body(request: HttpRequest) -> dict[str, Any]:
    return parse_document(request.body, "request.json")


def _instructions(spec: Timing, **more: int) -> HttpResponse:
    return JsonResponse(spec.model_dump(mode="json", include={"target", "thorough", "memory"}) | more)


def _file(content: bytes) -> HttpResponse:
    return HttpResponse(content, content_type="application/octet-stream")


def _wait_for_job(host: Host, seconds: float) -> Job | None:
    waiting = Job.objects.filter(host=host)
    database = connection.connection
    database.execute(f"LISTEN {queue.channel(host.pk)}")
    try:
        # A running search goes first: its trainers wait for it.
        if job := queue.claim(waiting.exclude(search=None), str(host)) or queue.claim(waiting, str(host)):
            return job
        list(database.notifies(timeout=seconds, stop_after=1))
        # The agent asks again at once. Were it gone by now, a job claimed here would be handed to no one.
        return None
    finally:
        database.execute("UNLISTEN *")


@_as_host
@require_POST
def claim(request: HttpRequest, host: Host) -> HttpResponse:
    machine, agent = Machine.parse(_body(request)).plain(), slugify(request.GET.get("agent", ""))[:32]
    # Two agents with one token would mix two machines' times, so the one that started last takes over.
    if agent != host.agent and host.online and "new" not in request.GET:
        return JsonResponse({"detail": "Another agent has started with this token."}, status=409)
    if machine != host.machine:
        host.references.all().delete()
    Host.objects.filter(pk=host.pk).update(machine=machine, agent=agent, seen_at=timezone.now())
    # An agent does one job at a time, so any that it still holds was lost in a crash.
    queue.recover(Job.objects.filter(host=host))
    may_wait = _waiting_room.acquire(blocking=False)
    try:
        job = _wait_for_job(host, LONG_POLL_S * may_wait)
    finally:
        if may_wait:
            _waiting_room.release()
    if not job:
        return HttpResponse(status=204, headers={} if may_wait else {"Retry-After": "1"})
    return _instructions(_spec(job), id=job.pk, attempt=job.attempt)


def _held(host: Host, job_id: int, attempt: int) -> Job:
    return get_object_or_404(Job, pk=job_id, host=host, attempt=attempt, status=Job.Status.RUNNING)


def _spec(job: Job) -> Timing:
    return cast(Timing, JOB.validate_python(job.payload))


@_as_host
@require_GET
def model(request: HttpRequest, host: Host, job_id: int, attempt: int) -> HttpResponse:
    job = _held(host, job_id, attempt)
    try:
        content = guarded(lambda spec, place: model_to_time(spec, place.store), _spec(job), Workplace(get_store(), ""))
    except StoreUnavailable:
        queue.hand_back(job)  # or else its next claim would count this as a crash
        raise
    if isinstance(content, Failed):
        queue.finish(job, content)
        raise Http404
    return _file(content)


@_as_host
@require_POST
def alive(request: HttpRequest, host: Host, job_id: int, attempt: int) -> HttpResponse:
    Host.objects.filter(pk=host.pk).update(seen_at=timezone.now())
    queue.heartbeat(_held(host, job_id, attempt))
    return HttpResponse(status=204)


@_as_host
@require_POST
def result(request: HttpRequest, host: Host, job_id: int, attempt: int) -> HttpResponse:
    job, body = _held(host, job_id, attempt), _body(request)
    queue.finish(job, Failed(reason=str(body["error"])) if "error" in body else Measured.parse(body))
    return HttpResponse(status=204)


@_as_host
@require_GET
def reference_job(request: HttpRequest, host: Host) -> HttpResponse:
    return _instructions(reference.job_for(host))


@_as_host
@require_GET
def reference_model(request: HttpRequest, host: Host) -> HttpResponse:
    return _file(model_to_time(reference.job_for(host), get_store()))


@_as_host
@require_POST
def reference_result(request: HttpRequest, host: Host) -> HttpResponse:
    reference.record(host, Measured.parse(_body(request)))
    return HttpResponse(status=204)


@login_not_required
@require_GET
def agent_file(request: HttpRequest) -> HttpResponse:
    """It holds nothing but the project's published source."""
    return _file(attaching.agent_file())
