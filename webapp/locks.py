"""Named locks that every machine sees, held by Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

# Held by a backup, and shared by whatever deletes files.
FILES = "files"
# Shared by whatever reuses a training, and held to forget some.
TRAININGS = "trainings"


def _call(function: str, name: str, shared: bool) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_{function}{'_shared' if shared else ''}(hashtext(%s))", [name])


def lock_until_commit(name: str, shared: bool = False) -> None:
    _call("xact_lock", name, shared)


@contextmanager
def locked(name: str, shared: bool = False) -> Iterator[None]:
    _call("lock", name, shared)
    try:
        yield
    finally:
        _call("unlock", name, shared)
