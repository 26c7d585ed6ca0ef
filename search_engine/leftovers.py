"""Which of the jobs' files nothing needs any more: checkpoints, lost attempts, and weights that were superseded."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

from search_engine.store import Store

JOBS = "jobs"
# A job's file, as it stands in a JSON document. Python and Postgres both read this pattern.
JOB_FILE = f'{JOBS}/[0-9]+/[^"]+'


def _folder(name: str) -> str:
    return "/".join(name.split("/")[:2])


def unused(stored: Iterable[str], used: Collection[str]) -> list[str]:
    """`used` has the names that something refers to, and the folders of the jobs that have not ended."""
    return [name for name in stored if name not in used and _folder(name) not in used]


def delete_files(store: Store, names: Iterable[str], used: Collection[str]) -> None:
    """A job that keeps no file loses its folder too."""
    by_folder: dict[str, list[str]] = defaultdict(list)
    for name in names:
        by_folder[_folder(name)].append(name)
    kept = set(map(_folder, used))
    doomed = [name for folder, files in by_folder.items() for name in (files if folder in kept else [folder])]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(store.delete, doomed))
