"""Whether every part of the server is up."""

from contextlib import suppress

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse

from search_engine.store import StoreUnavailable
from webapp.celery import CONTROL, SHORT, TRAIN, broker_problem
from webapp.files import get_store
from webapp.hosts.models import Host
from webapp.jobs.deployment import MARK
from webapp.jobs.models import Worker


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    parts = dict.fromkeys(("database", "broker", CONTROL, SHORT, TRAIN, "agent"), False)
    with suppress(DatabaseError):
        queues = Worker.alive().values_list("queue", flat=True)
        parts |= dict.fromkeys(queues, True) | {"agent": Host.local().online, "database": True}
    parts["broker"] = not broker_problem()
    if settings.STORAGE_URL:
        parts["storage"] = False
        with suppress(StoreUnavailable):
            parts["storage"] = get_store().exists(MARK)
    if settings.TRAINERS == 0:  # the server is well even while no worker has joined
        del parts[TRAIN]
    return JsonResponse(parts, status=200 if all(parts.values()) else 503)
