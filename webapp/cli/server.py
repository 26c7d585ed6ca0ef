"""Commands that run the server or use its database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from search_engine.errors import InputError

if TYPE_CHECKING:
    from webapp.accounts.models import User


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 takes any free one.")
def up(host: str, port: int) -> None:
    """Start the web app and everything that it needs."""
    from webapp.launcher.up import up

    up(host, port)


@click.command()
def worker() -> None:
    """Lend this machine's GPUs or cores to a server, named by DATABASE_URL, BROKER_URL and STORAGE_URL."""
    from webapp.launcher.worker import work

    work()


@contextmanager
def _connected() -> Iterator[None]:
    from webapp.home import Home
    from webapp.launcher.schema import connect
    from webapp.launcher.services import database

    os.umask(0o077)
    with database(Home.current()):
        connect()
        yield


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Write the database and the files to one zip FILE. The server may be running."""
    from webapp.home import Home

    if not os.environ.get("DATABASE_URL") and not (Home.current().path / "postgres").exists():
        raise InputError(f"There is no database in {Home.current().path}. Set ARCHSCOUT_HOME or DATABASE_URL.")
    with _connected():
        from webapp.launcher.backup import backup

        click.echo(f"Wrote the database and {backup(file):,} files to {file}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Read a backup into a new home, or into an empty database and bucket."""
    with _connected():
        from webapp.launcher.backup import restore

        click.echo(f"Restored the database and {restore(file):,} files. Start the server with archscout up.")


@contextmanager
def _user(name: str) -> Iterator["User"]:
    from webapp.home import Home
    from webapp.launcher.schema import migrate
    from webapp.launcher.services import database

    with database(Home.current()):
        migrate()
        from webapp.accounts.models import User

        if name.strip() and len(name) <= 150 and not User.objects.exists():
            click.echo(
                f"There were no users, so {User.first_administrator(name)} is the first administrator.", err=True
            )
        if not (user := User.objects.filter(username=name).first()):
            names = ", ".join(User.objects.order_by("id").values_list("username", flat=True)[:10])
            raise InputError(f"There is no user {name!r}. The users are: {names or 'none'}.")
        yield user


@click.command()
@click.argument("user")
def token(user: str) -> None:
    """Print a new API token for USER."""
    with _user(user) as found:
        from webapp.accounts.models import Token

        click.echo(Token.issue(found, "Made on the command line"))


@click.command()
@click.argument("user", default="admin")
def link(user: str) -> None:
    """Print a link that signs USER in once."""
    with _user(user) as found:
        from django.conf import settings
        from django.urls import reverse

        from webapp.accounts.models import SignInLink

        click.echo((settings.HOME.url or "http://127.0.0.1:8000") + reverse("welcome", args=[SignInLink.issue(found)]))


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands on the server's database."""
    from django.core.management import execute_from_command_line

    from webapp.home import Home
    from webapp.launcher.schema import setup_django
    from webapp.launcher.services import database

    with database(Home.current()):
        setup_django()
        execute_from_command_line(["manage.py", *arguments])
