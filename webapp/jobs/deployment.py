"""What the machines of one server must have in common: the code, and the files that belong to the database."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from django.db import connection

import search_engine
import webapp
from search_engine.errors import InputError
from search_engine.leftovers import JOBS
from webapp.datasets.models import Dataset
from webapp.files import get_store, store_location
from webapp.jobs.models import Deployment, Job

# In the store, the key of the database that its files belong to.
MARK = "deployment"


def own_code() -> str:
    """Two checkouts may call themselves one version and still train differently, so the source is hashed."""
    checksum = hashlib.sha256()
    for package in (search_engine, webapp):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            checksum.update(path.read_bytes())
    return f"{version('archscout')}+{checksum.hexdigest()[:12]}"


def _mark() -> str | None:
    store = get_store()
    return store.path(MARK).read_text() if store.exists(MARK) else None


def check_files_are_here() -> None:
    keys = Dataset.objects.filter(imported__isnull=False).values_list("imported__key", flat=True)
    if keys and not any(get_store().exists(f"datasets/{key}") for key in keys):
        raise InputError(
            f"This database's files are not in {store_location()}. Set STORAGE_URL and ARCHSCOUT_HOME as they were. "
            "To move the files, use archscout backup and archscout restore."
        )


def _has_foreign_jobs() -> bool:
    """Files of a job that this database has never made. Version 0.1.0 left no mark to tell by."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id'))", [Job._meta.db_table])
        ((last,),) = cursor.fetchall()
    folders = {name.split("/")[1] for name in get_store().names(JOBS)}
    return any(folder.isdecimal() and int(folder) > (last or 0) for folder in folders)


def mark_store() -> None:
    with get_store().writing(MARK) as path:
        path.write_text(str(Deployment.objects.get_or_create(pk=1)[0].key))


def lead() -> None:
    """The server's part. It deletes the files that its database does not know, so they must not be another's."""
    deployment, mark = Deployment.objects.get_or_create(pk=1)[0], _mark()
    if not mark and not _has_foreign_jobs():
        check_files_are_here()
        mark_store()
    elif mark != str(deployment.key):
        raise InputError(
            f"The files in {store_location()} belong to another database. "
            "Set DATABASE_URL as it was, or give this one its own ARCHSCOUT_HOME and STORAGE_URL. "
            "To move a server, use archscout backup and archscout restore."
        )
    Deployment.objects.update(code=own_code())


def check_code(code: str) -> None:
    if (servers := Deployment.objects.get().code) != code:
        raise InputError(
            f"The server runs Archscout {servers}, and this machine has {code}. Install the same code on both."
        )


def check_store() -> None:
    if _mark() != str(Deployment.objects.get().key):
        raise InputError(f"The server's files are not in {store_location()}. Give both the same STORAGE_URL.")
