"""A backup is a zip of each table's rows and of the store's files.

Rows go through COPY and the schema through Django's migrations, so any version of Postgres can take them.
"""

import json
import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal

from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from search_engine.errors import InputError
from search_engine.schema import Spec
from search_engine.store import Store, replacing
from webapp import locks
from webapp.files import get_store, store_location
from webapp.jobs.deployment import check_files_are_here, mark_store
from webapp.jobs.models import Deployment, Worker
from webapp.launcher.schema import check_known, migrate

_CONTENTS, _FILES = "archscout-backup.json", "files/"
_CHUNK_BYTES = 1 << 20
# A session's key would sign its reader in. A restored server gets a key of its own, and so can never take the
# original's newer files for leftovers.
_LEFT_OUT = (Session, Deployment, Worker)
_quoted = connection.ops.quote_name


class Contents(Spec):
    """`tables` has each table's columns, and `sequences` each one's last number."""

    format: Literal[1] = 1
    migrations: list[tuple[str, str]]
    tables: dict[str, list[str]]
    sequences: dict[str, int]


def _copy(table: str, columns: list[str]) -> str:
    return f"COPY {_quoted(table)} ({', '.join(map(_quoted, columns))})"


def _is_backup(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return _CONTENTS in archive.namelist()
    return False


@transaction.atomic
def _write_rows(archive: zipfile.ZipFile) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        look = connection.introspection
        names = set(look.django_table_names(only_existing=True)) - {model._meta.db_table for model in _LEFT_OUT}
        tables = {name: [column.name for column in look.get_table_description(cursor, name)] for name in sorted(names)}
        for table, columns in tables.items():
            with (
                archive.open(f"tables/{table}", "w", force_zip64=True) as output,
                cursor.copy(f"{_copy(table, columns)} TO STDOUT") as rows,
            ):
                output.writelines(rows)
        own = [sequence["name"] for table in tables for sequence in look.get_sequences(cursor, table)]
        cursor.execute("SELECT name, pg_sequence_last_value(name::regclass) FROM unnest(%s::text[]) name", [own])
        sequences = {name: last for name, last in cursor.fetchall() if last}
    migrations = list(MigrationRecorder(connection).applied_migrations())
    archive.writestr(_CONTENTS, Contents(migrations=migrations, tables=tables, sequences=sequences).model_dump_json())


def _stored(store: Store) -> list[str]:
    return [name for name in store.names() if not name.startswith("scratch/") and not name.endswith(".partial")]


def backup(path: Path) -> int:
    """The server may be running. Gives the number of files."""
    if path.exists() and (not path.is_file() or (path.stat().st_size and not _is_backup(path))):
        raise InputError(f"{path} exists and is not a backup. Give another name.")
    if not MigrationRecorder(connection).has_table():
        raise InputError("This database is empty, so there is nothing to back up.")
    check_known(MigrationRecorder(connection).applied_migrations(), "The database")
    check_files_are_here()
    store, count = get_store(), 0
    # Nothing that the rows refer to is deleted under the lock, and files are written before their rows.
    with (
        locks.locked(locks.FILES),
        replacing(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        _write_rows(archive)
        for name in _stored(store):
            with suppress(FileNotFoundError):  # the checkpoint of a training that has just ended
                archive.write(store.path(name), _FILES + name, zipfile.ZIP_STORED)
                count += 1
    return count


def _read_rows(archive: zipfile.ZipFile, contents: Contents) -> None:
    executor = MigrationExecutor(connection)
    graph, made = executor.loader.graph, set(contents.migrations)
    in_order = dict.fromkeys(key for leaf in graph.leaf_nodes() for key in graph.forwards_plan(leaf) if key in made)
    executor.migrate(list(in_order), [(graph.nodes[key], False) for key in in_order])
    with connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")
        cursor.execute(f"TRUNCATE {', '.join(map(_quoted, contents.tables))} CASCADE")
        for table, columns in contents.tables.items():
            with archive.open(f"tables/{table}") as rows, cursor.copy(f"{_copy(table, columns)} FROM STDIN") as copy:
                shutil.copyfileobj(rows, copy, _CHUNK_BYTES)
        for name, last in contents.sequences.items():
            cursor.execute("SELECT setval(%s, %s)", [name, last])


def _read(archive: zipfile.ZipFile, store: Store) -> int:
    contents = Contents.parse(json.loads(archive.read(_CONTENTS)))
    check_known(contents.migrations, "This backup")
    names = [member.removeprefix(_FILES) for member in archive.namelist() if member.startswith(_FILES)]
    if odd := [name for name in names if name.startswith("/") or ".." in PurePosixPath(name).parts]:
        raise InputError(f"This backup names a file outside its own folder: {odd[0]}")
    try:
        with transaction.atomic():
            _read_rows(archive, contents)
            for name in (name for name in names if name and not name.endswith("/")):
                with archive.open(_FILES + name) as source, store.writing(name) as path, path.open("wb") as output:
                    shutil.copyfileobj(source, output, _CHUNK_BYTES)
    except BaseException:
        for folder in {name.partition("/")[0] for name in names if name}:  # so that it can be tried again
            store.delete(folder)
        raise
    return len(names)


def restore(path: Path) -> int:
    """All of it or nothing, and only where nothing would be replaced. Gives the number of files."""
    store = get_store()
    if MigrationRecorder(connection).has_table():
        raise InputError("This database is in use, and nothing is replaced. Give a new ARCHSCOUT_HOME or DATABASE_URL.")
    if _stored(store):
        raise InputError(f"{store_location()} has files, and nothing is replaced. Give a new home or STORAGE_URL.")
    if not _is_backup(path):
        raise InputError(f"{path} is not a whole backup made by archscout backup.")
    try:
        with zipfile.ZipFile(path) as archive:
            count = _read(archive, store)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged, and nothing was restored: {error}") from None
    migrate()
    mark_store()
    return count
