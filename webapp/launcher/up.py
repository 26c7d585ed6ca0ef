"""`archscout up`: every part of a server, until a signal ends it."""

import http.client
import ipaddress
import os
import secrets
import shutil
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from filelock import FileLock, Timeout

from search_engine.errors import InputError
from search_engine.machine import threads_each, trainer_devices
from webapp.home import Home
from webapp.launcher.schema import migrate
from webapp.launcher.services import running_services
from webapp.launcher.supervisor import Part

# Numerical libraries would each start a thread for every core, in every process.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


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


def _worker(queue: str, name: str, **environment: str) -> Part:
    command = [sys.executable, "-m", "celery", "--app", "webapp.celery", "--quiet", "worker", "--pool", "solo"]
    options = [
        "--queues",
        queue,
        "--hostname",
        f"{name}@%h",
        "--without-mingle",
        "--without-gossip",
        "--without-heartbeat",
    ]
    return Part(name, command + options, _ONE_THREAD | environment)


def _parts(listener: socket.socket, local_url: str, agent_token: str) -> list[Part]:
    from webapp.celery import CONTROL, SHORT, TRAIN

    trainers = os.environ.get("ARCHSCOUT_TRAINERS") or "0"
    if not trainers.isdecimal():
        raise InputError(f"ARCHSCOUT_TRAINERS must be a whole number, not {trainers!r}.")
    devices = trainer_devices(int(trainers))
    threads, descriptor = str(threads_each(len(devices))), listener.fileno()
    web = ["gunicorn", "--config", "python:webapp.launcher.gunicorn_config", "--bind", f"fd://{descriptor}"]
    agent = ["search_engine.agent", local_url]
    return [
        Part("web", [sys.executable, "-m", *web], _ONE_THREAD, descriptors=(descriptor,)),
        Part("agent", [sys.executable, "-m", *agent], {**_ONE_THREAD, "ARCHSCOUT_TOKEN": agent_token, "no_proxy": "*"}),
        _worker(CONTROL, "control"),
        _worker(SHORT, "short"),
        *(
            _worker(TRAIN, f"trainer-{number}", ARCHSCOUT_DEVICE=device, ARCHSCOUT_THREADS=threads)
            for number, device in enumerate(devices, 1)
        ),
    ]


def _prepare_rows(home: Home, agent_token: str) -> str:
    """Clear away what the last server left half done, and give the path at which to begin."""
    from django.db import connection
    from django.urls import reverse

    from webapp.accounts.models import SignInLink, User, fingerprint
    from webapp.datasets.importing import sample
    from webapp.files import get_store
    from webapp.hosts.models import Host
    from webapp.jobs import queue
    from webapp.jobs.models import Job, Worker

    for leftovers in (get_store().scratch(), home.folder("uploads")):
        shutil.rmtree(leftovers)
    host, here = Host.local(), f"@{socket.gethostname()}"
    Host.objects.filter(pk=host.pk).update(fingerprint=fingerprint(agent_token), seen_at=None)
    Worker.objects.filter(name__endswith=here).delete()
    # They died with the server, which is no fault of theirs.
    for job in (Job.objects.filter(worker__endswith=here) | Job.objects.filter(host=host)).filter(status="running"):
        queue.hand_back(job)
    queue.announce_queued(Job.objects.all())
    sample()
    can_sign_in = any(user.has_usable_password() for user in User.administrators())
    path = "/" if can_sign_in else reverse("welcome", args=[SignInLink.issue()])
    connection.close()
    return path


def _serves(address: str, port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection(address, port, timeout=2)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False


def _stop_on_signal(number: int, frame: object) -> None:
    for again in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(again, signal.SIG_IGN)
    raise SystemExit(0)


def up(host: str, port: int) -> None:
    home = Home.current()
    os.environ["ARCHSCOUT_HOME"] = str(home.path)  # the parts run in another folder
    os.umask(0o077)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup stays in force
            signal.signal(number, _stop_on_signal)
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
