"""Where datasets, weights and bundles are kept."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from search_engine.errors import Stopped


class StoreUnavailable(Stopped, OSError):
    """The disk is full, or the storage server does not answer. It is no fault of the job, which can go on later."""


class Store(Protocol):
    """Files under names such as `datasets/<key>/pixels.bin`. A file appears whole or not at all."""

    def path(self, name: str) -> Path:
        """A local copy to read."""

    def exists(self, name: str) -> bool: ...

    def names(self, folder: str = "") -> Iterator[str]:
        """Every file under a name."""

    def writing(self, name: str) -> AbstractContextManager[Path]:
        """A local path to write. The file is stored when the block ends without an error."""

    def scratch(self) -> Path:
        """A local folder for large temporary files. The system's own is often small, or held in memory."""

    def delete(self, name: str) -> None:
        """Remove a file, or everything under a name. A missing one is no error."""


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, name: str) -> Path:
        return self.root / name

    def exists(self, name: str) -> bool:
        return self.path(name).exists()

    def names(self, folder: str = "") -> Iterator[str]:
        for parent, _, files in os.walk(self.path(folder), followlinks=True):
            yield from (Path(parent, file).relative_to(self.root).as_posix() for file in files)

    def writing(self, name: str) -> AbstractContextManager[Path]:
        return replacing(self.path(name))

    def scratch(self) -> Path:
        folder = self.path("scratch")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def delete(self, name: str) -> None:
        path = self.path(name)
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def needing_room(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # By its words, since safetensors raises a type of its own.
        if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            raise StoreUnavailable(f"The disk that holds {folder} is full.") from None
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write beside `path`, then rename, so that a crash never leaves half a file."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with needing_room(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            with partial.open("rb") as written:
                os.fsync(written.fileno())  # a row may refer to it next, and rows survive a power cut
            partial.replace(path)
    finally:
        with suppress(FileNotFoundError, NotADirectoryError):
            partial.unlink()
