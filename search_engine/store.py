"""Where datasets, weights and bundles are kept."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol


class Store(Protocol):
    """Files under names such as `datasets/<key>/pixels.bin`. A file appears whole or not at all."""

    def path(self, name: str) -> Path:
        """A local copy to read."""

    def exists(self, name: str) -> bool: ...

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
def replacing(path: Path) -> Iterator[Path]:
    """Write beside `path`, then rename, so that a crash never leaves half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
