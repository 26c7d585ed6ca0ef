"""Where local state lives, and the addresses of the embedded services."""

import hashlib
import os
import secrets
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import platformdirs

from search_engine.errors import InputError

DATABASE_NAME, DATABASE_USER = "archscout", "archscout"
# Only part of the socket's name: nothing listens on a port.
POSTGRES_PORT = 5432
T = TypeVar("T")


def whole_number(variable: str, default: T) -> int | T:
    if (text := os.environ.get(variable, "").strip()) and not text.isdecimal():
        raise InputError(f"{variable} must be a whole number, not {text!r}.")
    return int(text) if text else default


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def current(cls) -> "Home":
        return cls(
            Path(os.environ.get("ARCHSCOUT_HOME") or platformdirs.user_data_dir("archscout")).expanduser().resolve()
        )

    def folder(self, name: str) -> Path:
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        (self.path / name).mkdir(0o700, exist_ok=True)
        return self.path / name

    def secret(self, name: str) -> str:
        """Made on first use. Linked into place, so that processes starting together agree on one."""
        path = self.folder("secrets") / name
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(48))
                draft.flush()
                os.link(draft.name, path)
        return path.read_text()

    @property
    def url(self) -> str:
        """Where the server last ran, if it has."""
        record = self.folder("run") / "url"
        return record.read_text() if record.exists() else ""

    def remember_url(self, url: str) -> None:
        (self.folder("run") / "url").write_text(url)

    @property
    def sockets(self) -> Path:
        """Outside the home, because a socket's path may have only about 100 bytes."""
        return Path(f"/tmp/archscout-{os.getuid()}-{hashlib.sha256(bytes(self.path)).hexdigest()[:16]}")

    def make_sockets(self) -> Path:
        self.sockets.mkdir(0o700, exist_ok=True)
        found = self.sockets.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise InputError(f"{self.sockets} must be a folder that only you can open. Remove it and start again.")
        return self.sockets

    @property
    def database_url(self) -> str:
        return f"postgresql://{DATABASE_USER}@{quote(str(self.sockets), safe='')}:{POSTGRES_PORT}/{DATABASE_NAME}"

    @property
    def broker_socket(self) -> Path:
        return self.sockets / "valkey.sock"
