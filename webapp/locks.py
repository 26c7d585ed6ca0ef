"""Named locks that every machine sees, held by Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

# Held by a backup, and shared by whatever deletes files.
FILES = "files"
# Shared by whatever reuses a training, and held to forget some.
TRAININGS = "trainings"


def _call(function: str, name: str, shared: bool) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_{function}{'_shared' if shared else ''}(hashtext(%s))", [name])
        return cursor.fetchall() == [(True,)]


def lock_until_commit(name: str, shared: bool = False) -> None:
    _call("advisory_xact_lock", name, shared)


@contextmanager
def locked(name: str, shared: bool = False) -> Iterator[None]:
    _call("advisory_lock", name, shared)
    try:
        yield
    finally:
        _call("advisory_unlock", name, shared)


@contextmanager
def shared_if_free(name: str) -> Iterator[bool]:
    """Never waits, and gives whether it has the lock."""
    held = _call("try_advisory_lock", name, shared=True)
    try:
        yield held
    finally:
        if held:
            _call("advisory_unlock", name, shared=True)
