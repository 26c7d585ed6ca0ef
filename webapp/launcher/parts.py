"""What `archscout up` and `archscout worker` both start, and how both are stopped."""

import os
import signal
import sys

from django.conf import settings

from search_engine.machine import threads_each, trainer_devices
from webapp.home import Home
from webapp.launcher.supervisor import Part

# Numerical libraries would each start a thread for every core, in every process.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _stop_on_signal(number: int, frame: object) -> None:
    for again in _STOP_SIGNALS:
        signal.signal(again, signal.SIG_IGN)
    raise SystemExit(0)


def begin_launch() -> Home:
    home = Home.current()
    os.environ["ARCHSCOUT_HOME"] = str(home.path)  # the parts run in another folder
    os.umask(0o077)
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup stays in force
            signal.signal(number, _stop_on_signal)
    return home


def celery_part(queue: str, name: str, machine: str, app: str = "webapp.celery", **environment: str) -> Part:
    command = [sys.executable, "-m", "celery", "--app", app, "--quiet", "worker", "--pool", "solo"]
    options = ["--queues", queue, "--hostname", f"{name}@{machine}"]
    alone = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    # Django's checks would import every page, which takes longer than all else that a worker imports.
    return Part(name, command + options + alone, ONE_THREAD | {"CELERY_SKIP_CHECKS": "1"} | environment)


def trainer_parts(machine: str, **environment: str) -> list[Part]:
    from webapp.celery import TRAIN

    devices = [] if settings.TRAINERS == 0 else trainer_devices(settings.TRAINERS)
    environment["ARCHSCOUT_THREADS"] = str(threads_each(len(devices) or 1))
    return [
        celery_part(TRAIN, f"trainer-{number}", machine, ARCHSCOUT_DEVICE=device, **environment)
        for number, device in enumerate(devices, 1)
    ]
