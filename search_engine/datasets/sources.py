"""The files in a folder or an archive. An archive's entry names are never used as paths on disk."""

import io
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO, NamedTuple

from search_engine.datasets import limits
from search_engine.errors import InputError

ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    NotImplementedError,
)
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_UNKNOWN_KIND = "The dataset is not a folder, or a whole zip, tar or npz file. Pack a CSV together with its images."
_ZIP_UTF8_FLAG, _ZIP_ENCRYPTED_FLAG = 0x800, 0x1


class File(NamedTuple):
    parts: tuple[str, ...]
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    def read(self) -> bytes:
        with self.open() as content:
            return content.read()


def printable(text: str) -> str:
    """With control characters and undecodable bytes spelt out, so that Postgres, JSON and terminals can take it."""
    spelt = _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return unicodedata.normalize("NFC", spelt)


def path_parts(name: str) -> tuple[str, ...]:
    """A path's parts, the same whether it was written on Linux, Windows or macOS."""
    return tuple(part for part in printable(name).split("/") if part not in ("", ".", ".."))


def shared_depth(files: list[File]) -> int:
    """How many wrapper folders hold all of these."""
    levels = zip(*(file.parts[:-1] for file in files), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def _folder_files(folder: Path, parts: tuple[str, ...] = (), above: frozenset[Path] = frozenset()) -> Iterator[File]:
    # Links are followed, as people assemble datasets from them; one that leads back up is not.
    if (real := folder.resolve()) in above:
        return
    for entry in os.scandir(folder):
        if _is_clutter(entry.name):
            continue
        path, entry_parts = Path(entry.path), parts + path_parts(entry.name)
        if entry.is_dir():
            yield from _folder_files(path, entry_parts, above | {real})
        elif entry.is_file():
            yield File(entry_parts, entry.stat().st_size, partial(io.FileIO, path))
        elif not path.exists():
            yield File(entry_parts, 0, partial(io.FileIO, path))  # a broken link, named when reading it fails


def _zip_files(archive: zipfile.ZipFile) -> Iterator[File]:
    for entry in archive.infolist():
        if entry.flag_bits & _ZIP_ENCRYPTED_FLAG:
            raise InputError("The archive has a password. Pack it again without one.", "data")
        name = entry.filename
        if not entry.flag_bits & _ZIP_UTF8_FLAG and name == entry.orig_filename:
            # macOS and Linux write UTF-8 names without marking them.
            unmarked = name.encode("cp437").decode(errors="replace")
            name = name if "\ufffd" in unmarked else unmarked
        name = name.replace("\\", "/")
        if not name.endswith("/"):
            yield File(path_parts(name), entry.file_size, partial(archive.open, entry))


def _spooled(spool: IO[bytes], offset: int, size: int) -> IO[bytes]:
    return io.BytesIO(os.pread(spool.fileno(), size, offset))


def _unfollowed() -> IO[bytes]:
    raise OSError("it is a link, and links in an archive are not followed")


def _tar_files(archive: tarfile.TarFile, stack: ExitStack, scratch: Path) -> Iterator[File]:
    # A compressed tar can only be read from its start, so its files are copied once into one spool.
    spool = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    plain = archive.fileobj if isinstance(archive.fileobj, io.BufferedReader) else None
    seen: dict[str, File] = {}
    for entry in archive:
        parts = path_parts(entry.name)
        if entry.islnk() and entry.linkname in seen:
            yield seen[entry.linkname]._replace(parts=parts)
        elif entry.islnk() or entry.issym():
            yield File(parts, 0, _unfollowed)
        elif entry.isfile() and plain and not entry.issparse():
            seen[entry.name] = File(parts, entry.size, partial(_spooled, plain, entry.offset_data, entry.size))
            yield seen[entry.name]
        elif entry.isfile():
            seen[entry.name] = File(parts, entry.size, partial(_spooled, spool, spool.tell(), entry.size))
            yield seen[entry.name]  # before the copy, so that the limits are checked first
            limits.check_room(entry.size, scratch, seen[entry.name].path)
            if content := archive.extractfile(entry):
                shutil.copyfileobj(content, spool)
    spool.flush()


def _without_clutter(files: list[File]) -> list[File]:
    files = [file for file in files if file.parts and not _is_clutter(file.parts[-1])]
    depth = shared_depth(files)  # a hidden folder that holds everything is a wrapper
    return [file for file in files if not any(map(_is_clutter, file.parts[depth:]))]


@contextmanager
def open_files(path: Path, scratch: Path) -> Iterator[list[File]]:
    """Every file under `path` but the clutter that operating systems leave, sorted by name."""
    with ExitStack() as stack:
        files, unpacked = [], 0
        try:
            if path.is_dir():
                found = _folder_files(path)
            else:
                limits.check_limit(path.stat().st_size, limits.MAX_ARCHIVE_BYTES, "bytes in an archive")
                if tarfile.is_tarfile(path):
                    found = _tar_files(stack.enter_context(tarfile.open(path)), stack, scratch)
                elif zipfile.is_zipfile(path):
                    found = _zip_files(stack.enter_context(zipfile.ZipFile(path)))
                else:
                    raise InputError(_UNKNOWN_KIND, "data")
            for count, file in enumerate(found, 1):
                unpacked += file.size
                limits.check_limit(count, limits.MAX_FILES, "files")
                limits.check_limit(unpacked, limits.MAX_UNPACKED_BYTES, "bytes unpacked")
                files.append(file)
        except (*ARCHIVE_ERRORS, UnicodeDecodeError) as error:
            raise InputError(printable(f"The dataset cannot be read: {error}"), "data") from None
        yield sorted(_without_clutter(files), key=lambda file: file.parts)
