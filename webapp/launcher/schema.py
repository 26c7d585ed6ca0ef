"""Start Django in a command's own process, and bring the database up to date."""

import os
from collections.abc import Iterable

import django
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from search_engine.errors import InputError
from webapp.locks import locked


def setup_django() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    if not (os.environ.get("DATABASE_URL") or "postgres").startswith("postgres"):
        raise InputError("DATABASE_URL must name a Postgres database: postgresql://user:password@host/name")
    django.setup()


def connect() -> None:
    setup_django()
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise InputError(f"The database cannot be reached: {error}") from None


def check_known(migrations: Iterable[tuple[str, str]], what: str) -> None:
    loader = MigrationLoader(None)
    own = {key for key in migrations if key[0] in loader.migrated_apps}
    if unknown := sorted(own - set(loader.graph.nodes)):
        raise InputError(f"{what} is from a newer Archscout, which has {'.'.join(unknown[0])}. Upgrade this one.")


def migrate() -> None:
    connect()
    with locked("migration"):  # two commands may start together
        applied = MigrationRecorder(connection).applied_migrations()
        check_known(applied, "The database")
        if set(MigrationLoader(None).graph.nodes) - set(applied):
            call_command("migrate", verbosity=0)
