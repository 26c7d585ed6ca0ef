"""What an import found. Each list is a file of JSON lines, so a page of it is read without parsing the rest."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import to_json

from search_engine.schema import Spec
from search_engine.store import Store

T = TypeVar("T")
_SCAN_BYTES = 1 << 22


class Skipped(Spec):
    path: str
    reason: str


class _Lines(Sequence[T]):
    def __init__(self, store: Store, name: str, kind: type[T]) -> None:
        self._store, self._name, self._kind = store, name, TypeAdapter(kind)

    @cached_property
    def _content(self) -> np.ndarray:
        path = self._store.path(self._name)
        return np.memmap(path, np.uint8, "r") if path.stat().st_size else np.zeros(0, np.uint8)

    @cached_property
    def _starts(self) -> np.ndarray:
        scans = range(0, len(self._content), _SCAN_BYTES)
        ends = (at + np.flatnonzero(self._content[at : at + _SCAN_BYTES] == ord("\n")) for at in scans)
        return np.concatenate([[-1], *ends]) + 1

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[one] for one in at]
        return self._kind.validate_json(self._content[self._starts[at] : self._starts[at + 1]].tobytes())


class Audit(NamedTuple):
    """The groups hold indices into `paths`, which is in the order of the pixels. `notes` say how it was read."""

    paths: Sequence[str]
    skipped: Sequence[Skipped]
    duplicates: Sequence[tuple[int, ...]]
    conflicts: Sequence[tuple[int, ...]]
    leaks: Sequence[tuple[int, ...]]
    notes: Sequence[str]

    def files(self) -> Iterator[tuple[str, bytes]]:
        for name, entries in self._asdict().items():
            yield f"{name}.jsonl", b"".join(to_json(entry) + b"\n" for entry in entries)

    @classmethod
    def open(cls, store: Store, folder: str) -> "Audit":
        hints = get_type_hints(cls).items()
        return cls(*(_Lines(store, f"{folder}/{name}.jsonl", get_args(hint)[0]) for name, hint in hints))
