"""Postgres and Valkey: from a folder that the user names, or installed from conda-forge into the home."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from search_engine.errors import InputError
from webapp.home import Home

# For a new home. An existing one keeps the major version that its data was made with.
POSTGRES_MAJOR = "18"


async def install_packages(specs: list[str], prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    with tempfile.TemporaryDirectory(dir=prefix.parent) as cache:
        gateway = Gateway(cache_dir=Path(cache, "index"))
        records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
        await install(records, prefix, cache_dir=Path(cache, "packages"), show_progress=False)


def find_program(home: Home, name: str) -> Path:
    if given := os.environ.get("ARCHSCOUT_BINARIES"):
        folders = [Path(folder).expanduser().resolve() for folder in given.split(os.pathsep)]
        names = [name, "redis-server"] if name == "valkey-server" else [name]
        for program in (folder / name for folder in folders for name in names):
            if program.is_file():
                return program
        raise InputError(f"ARCHSCOUT_BINARIES is {given}, and there is no {name} there.")
    made_with = home.path / "postgres" / "PG_VERSION"
    major = made_with.read_text().strip() if made_with.exists() else POSTGRES_MAJOR
    prefix = home.folder("programs") / f"postgres-{major}"
    # The programs have their own path compiled in, so a home that was moved needs them installed again.
    stamp = prefix / "installed-at"
    if not stamp.exists() or stamp.read_bytes() != bytes(prefix):
        print("Installing Postgres and Valkey from conda-forge, once.", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            asyncio.run(install_packages([f"postgresql {major}.*", "valkey-server"], prefix))
        except Exception as error:  # rattler raises types of its own
            raise InputError(
                f"Postgres and Valkey could not be installed: {error}\n"
                "Set ARCHSCOUT_BINARIES to a folder that has them, or DATABASE_URL and BROKER_URL to running ones."
            ) from None
        stamp.write_bytes(bytes(prefix))
    return prefix / "bin" / name
