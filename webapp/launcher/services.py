"""The embedded Postgres and Valkey, on sockets that only this user can reach."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from filelock import FileLock, Timeout

from search_engine.errors import InputError
from webapp.home import DATABASE_NAME, DATABASE_USER, POSTGRES_PORT, Home
from webapp.launcher.binaries import find_program
from webapp.launcher.supervisor import Part, Supervisor

_NOBODY = 65534
# Postgres refuses to run as root. In a user namespace root only looks like another user. Containers often forbid
# those; there it runs as nobody, keeping the one capability that lets it pass through root's private folders.
_NOT_AS_ROOT = (
    (0, ["unshare", "--user", f"--map-user={_NOBODY}", f"--map-group={_NOBODY}"]),
    (
        _NOBODY,
        [
            *("setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups", "--pdeathsig=keep"),
            *("--securebits=+no_setuid_fixup", "--inh-caps=-all,+dac_override", "--ambient-caps=+dac_override"),
        ],
    ),
)


def _postgres_identity() -> tuple[int, list[str]]:
    """The user who must own the data, and the words to put before Postgres's commands."""
    if os.geteuid() != 0:
        return os.geteuid(), []
    for owner, prefix in _NOT_AS_ROOT:
        if shutil.which(prefix[0]) and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return owner, prefix
    raise InputError(
        "Postgres cannot run as root, and neither unshare nor setpriv works here. "
        "Run Archscout as another user, or set DATABASE_URL."
    )


def _create_cluster(home: Home, data: Path, prefix: list[str]) -> None:
    # Made aside and renamed, so that an interrupted first start leaves no half-made database.
    draft = data.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    options = ["--username", DATABASE_USER, "--auth", "trust", "--encoding", "UTF8", "--locale", "C"]
    done = subprocess.run([*prefix, find_program(home, "initdb"), *options, draft], capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"The database could not be created:\n{done.stderr}")
    draft.rename(data)


def _answers(home: Home, database: str) -> bool:
    with suppress(psycopg.OperationalError), psycopg.connect(home.database_url, dbname=database):
        return True
    return False


def start_postgres(home: Home, supervisor: Supervisor, *settings: str) -> None:
    owner, prefix = _postgres_identity()
    program, data = find_program(home, "postgres"), home.path / "postgres"
    if not data.exists():
        _create_cluster(home, data, prefix)
    if os.geteuid() == 0 and data.stat().st_uid != owner:
        for path in (data, *data.rglob("*")):
            os.lchown(path, owner, owner)
    options = [
        "-D",
        str(data),
        "-k",
        str(home.make_sockets()),
        "-p",
        str(POSTGRES_PORT),
        "-c",
        "listen_addresses=",
        *settings,
    ]
    supervisor.start(
        Part("postgres", [*prefix, str(program), *options], stop_signal=signal.SIGINT, orphan_signal=signal.SIGINT)
    )
    supervisor.wait_until(["postgres"], lambda: _answers(home, "postgres"))
    with psycopg.connect(home.database_url, dbname="postgres", autocommit=True) as connection:
        if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [DATABASE_NAME]).fetchone():
            connection.execute(f"CREATE DATABASE {DATABASE_NAME}")


def start_valkey(home: Home, supervisor: Supervisor) -> None:
    def answers() -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(home.broker_socket)) == 0

    home.make_sockets()
    # Nothing is saved: losing the broker loses nothing.
    options = ["--port", "0", "--unixsocket", str(home.broker_socket), "--unixsocketperm", "600", "--save", ""]
    supervisor.start(Part("valkey", [str(find_program(home, "valkey-server")), *options], {"LC_ALL": "C"}))
    supervisor.wait_until(["valkey"], answers)


def _services_lock(home: Home) -> FileLock:
    return FileLock(home.folder("run") / "services.lock")


@contextmanager
def running_services(home: Home, broker: bool = True) -> Iterator[Supervisor]:
    """Start the services that no setting replaces. Waits for a command that has them running."""
    with _services_lock(home):
        supervisor = Supervisor(home)
        try:
            if broker and not os.environ.get("BROKER_URL"):
                start_valkey(home, supervisor)
            if not os.environ.get("DATABASE_URL"):
                start_postgres(home, supervisor)
            yield supervisor
        finally:
            supervisor.stop()
            shutil.rmtree(home.sockets, ignore_errors=True)


@contextmanager
def database(home: Home) -> Iterator[None]:
    """The database of a running server, or else one started for the length of this block."""
    while not os.environ.get("DATABASE_URL"):
        try:
            _services_lock(home).acquire(blocking=False).lock.release()
        except Timeout:
            home.make_sockets()
            if _answers(home, DATABASE_NAME):
                break
            time.sleep(0.1)
        else:
            with running_services(home, broker=False):
                yield
            return
    yield
