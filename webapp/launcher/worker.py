"""`archscout worker`: this machine's trainers, for a server elsewhere."""

import os
import re
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from django.db import Error as DatabaseError
from django.db import connection
from filelock import FileLock, Timeout

from search_engine.errors import InputError
from webapp.home import Home
from webapp.launcher.parts import begin_launch, trainer_parts
from webapp.launcher.schema import connect
from webapp.launcher.supervisor import Supervisor

_COMPARE_CODE_EVERY_S = 5


@contextmanager
def _own_slot(home: Home) -> Iterator[str]:
    """A name for its logs and its record of processes, since workers may share a home with each other or a server."""
    for number in count(1):
        lock = FileLock(home.folder("run") / f"worker-{number}.lock")
        with suppress(Timeout):
            held = lock.acquire(blocking=False)
            break
    with held:
        yield f"worker-{number}"


def _check_server() -> str:
    """Gives the code that both run."""
    if unset := [name for name in ("DATABASE_URL", "BROKER_URL") if not os.environ.get(name)]:
        raise InputError(f"A worker needs the server's {' and '.join(unset)}. The embedded services serve one machine.")
    connect()
    from webapp.celery import broker_problem
    from webapp.jobs import deployment
    from webapp.jobs.models import Deployment

    code = deployment.own_code()
    if Deployment._meta.db_table not in connection.introspection.table_names() or not Deployment.objects.exists():
        raise InputError(f"No server with Archscout {code} has run on this database. Run archscout up there first.")
    deployment.check_code(code)
    deployment.check_store()
    if problem := broker_problem():
        raise InputError(f"The broker cannot be reached: {problem}")
    return code


def work() -> None:
    home = begin_launch()
    code = _check_server()
    from webapp.jobs.deployment import check_code
    from webapp.jobs.models import Worker

    # Host names repeat among containers and cloned machines, and a trainer takes back the jobs held in its name.
    machine = f"{re.sub(r'[^A-Za-z0-9.-]', '', socket.gethostname())}-{secrets.token_hex(4)}"
    # Postgres would otherwise keep the locks of a trainer that was cut off in mid-transaction.
    options = f"{os.environ.get('PGOPTIONS', '')} -c idle_in_transaction_session_timeout=15s"
    if not (parts := trainer_parts(machine, ARCHSCOUT_CODE=code, PGOPTIONS=options)):
        raise InputError("ARCHSCOUT_TRAINERS is 0, which leaves a worker nothing to do.")
    own = Worker.objects.filter(name__endswith=f"@{machine}")
    with _own_slot(home) as slot:
        supervisor = Supervisor(home, slot)
        try:
            for part in parts:
                supervisor.start(part)
            supervisor.wait_until([part.name for part in parts], lambda: own.count() == len(parts))
            devices = ", ".join(part.environment["ARCHSCOUT_DEVICE"] for part in parts)
            print(f"Joined as {machine}, training on {devices}. Ctrl-C hands the trainings back.", flush=True)
            while True:
                with suppress(DatabaseError):
                    check_code(code)
                connection.close()
                for _ in range(4 * _COMPARE_CODE_EVERY_S):
                    time.sleep(0.25)
                    supervisor.restart_dead()
        finally:
            supervisor.stop()
            with suppress(DatabaseError):
                own.delete()
