"""Start Django in a command's own process, and bring the database up to date."""

import os

import django
from django.core.management import call_command
from django.db import OperationalError, connection

from search_engine.errors import InputError

_MIGRATION_LOCK = 0x41524348


def setup_django() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    if not (os.environ.get("DATABASE_URL") or "postgres").startswith("postgres"):
        raise InputError("DATABASE_URL must name a Postgres database: postgresql://user:password@host/name")
    django.setup()


def migrate() -> None:
    setup_django()
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise InputError(f"The database cannot be reached: {error}") from None
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])  # two commands may start together
        call_command("migrate", verbosity=0)
        cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
