"""`archscout up`: every part of a server, until a signal ends it."""

import http.client
import ipaddress
import os
import secrets
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta

from filelock import FileLock, Timeout

from search_engine.errors import InputError
from webapp.home import Home
from webapp.launcher.parts import ONE_THREAD, begin_launch, celery_part, trainer_parts
from webapp.launcher.schema import migrate
from webapp.launcher.services import running_services
from webapp.launcher.supervisor import Part

# In its workers' names. A database has one server, whatever its host name is today.
_MACHINE = "server"


@contextmanager
def _only_server(home: Home) -> Iterator[None]:
    try:
        with FileLock(home.folder("run") / "up.lock", blocking=False):
            yield
    except Timeout:
        where = f" at {home.url}" if home.url else ""
        raise InputError(f"Archscout is already running{where} on the home {home.path}.") from None


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None


def _parts(listener: socket.socket, local_url: str, agent_token: str) -> list[Part]:
    from webapp.celery import CONTROL, SHORT

    descriptor = listener.fileno()
    web = ["gunicorn", "--config", "python:webapp.launcher.gunicorn_config", "--bind", f"fd://{descriptor}"]
    agent = ["search_engine.agent", local_url]
    return [
        Part("web", [sys.executable, "-m", *web], ONE_THREAD, descriptors=(descriptor,)),
        Part("agent", [sys.executable, "-m", *agent], {**ONE_THREAD, "ARCHSCOUT_TOKEN": agent_token, "no_proxy": "*"}),
        celery_part(CONTROL, "control", _MACHINE),
        celery_part(SHORT, "short", _MACHINE),
        *trainer_parts(_MACHINE),
    ]


def _refuse_another_server() -> None:
    """One that was killed leaves its row behind, so only a new heartbeat counts."""
    from django.db.models.functions import Now

    from webapp.celery import CONTROL
    from webapp.jobs.models import HEARTBEAT_S, Worker

    fresh = Worker.objects.filter(queue=CONTROL, seen_at__gt=Now() - timedelta(seconds=3 * HEARTBEAT_S))
    first = seen = fresh.values_list("seen_at", flat=True).first()
    while seen:
        if seen != first:
            raise InputError("Another server is running on this database. To add a machine, run archscout worker.")
        time.sleep(0.1)
        seen = fresh.values_list("seen_at", flat=True).first()


def _prepare_rows(home: Home, agent_token: str) -> str:
    """Clear away what the last server left half done, and give the path at which to begin."""
    from django.db import connection
    from django.urls import reverse

    from webapp.accounts.models import SignInLink, User, fingerprint
    from webapp.celery import broker_problem
    from webapp.datasets.importing import sample
    from webapp.files import get_store
    from webapp.hosts.models import Host
    from webapp.jobs import deployment, queue
    from webapp.jobs.models import Job, Worker

    if os.environ.get("DATABASE_URL"):
        _refuse_another_server()
    if os.environ.get("BROKER_URL") and (problem := broker_problem()):
        raise InputError(f"The broker cannot be reached: {problem}")
    deployment.lead()
    for leftovers in (get_store().scratch(), home.folder("uploads")):
        shutil.rmtree(leftovers)
    host, here = Host.local(), f"@{_MACHINE}"
    Host.objects.filter(pk=host.pk).update(fingerprint=fingerprint(agent_token), seen_at=None)
    Worker.objects.exclude(pk__in=Worker.alive().exclude(name__endswith=here)).delete()
    # They died with the server, which is no fault of theirs.
    for job in (Job.objects.filter(worker__endswith=here) | Job.objects.filter(host=host)).filter(status="running"):
        queue.hand_back(job)
    queue.announce_queued(Job.objects.all())
    sample()
    can_sign_in = any(user.has_usable_password() for user in User.administrators())
    # These addresses alone, since the others would import every page.
    path = "/" if can_sign_in else reverse("welcome", "webapp.accounts.urls", [SignInLink.issue()])
    connection.close()
    return path


def _serves(address: str, port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection(address, port, timeout=2)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False


def up(host: str, port: int) -> None:
    home = begin_launch()
    # Services first: that ends any part of a killed server that still holds the port.
    with _only_server(home), running_services(home) as supervisor, _listen(host, port) as listener:
        bound, port = ipaddress.ip_address(listener.getsockname()[0]), listener.getsockname()[1]
        address = ("::1" if bound.version == 6 else "127.0.0.1") if bound.is_unspecified else str(bound)
        name = f"[{address}]" if bound.version == 6 else address
        if not os.environ.get("ARCHSCOUT_ALLOWED_HOSTS"):
            os.environ["ARCHSCOUT_ALLOWED_HOSTS"] = "" if bound.is_loopback else "*"
        os.environ["ARCHSCOUT_ALLOWED_HOSTS"] += f",{name}"
        local_url, agent_token = f"http://{name}:{port}", secrets.token_urlsafe(32)
        home.remember_url(os.environ.get("ARCHSCOUT_URL", "").rstrip("/") or local_url)
        migrate()
        path, parts = _prepare_rows(home, agent_token), _parts(listener, local_url, agent_token)
        try:
            for part in parts:
                supervisor.start(part)
            supervisor.wait_until([part.name for part in parts], lambda: _serves(address, port))
            note = "" if path == "/" else " The link signs you in, and works once."
            print(f"\nArchscout is running.{note} Ctrl-C stops it.\n\n    {home.url}{path}\n", flush=True)
            while True:
                time.sleep(0.25)
                supervisor.restart_dead()
        finally:
            supervisor.stop([part.name for part in parts])  # while the database is still there for them
