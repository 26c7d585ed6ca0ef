"""Datasets with the same content share their decoded files, which go with the last of them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from search_engine.datasets.dataset import DatasetInfo
from webapp import locks
from webapp.datasets.models import Dataset
from webapp.files import delete_file, get_store


@contextmanager
def _alone_with(info: DatasetInfo) -> Iterator[None]:
    with transaction.atomic():
        locks.lock_until_commit(info.folder)
        yield


def release(info: DatasetInfo) -> None:
    with _alone_with(info):
        if not Dataset.objects.filter(imported__key=info.key).exists():
            delete_file(info.folder)


def adopt(dataset: Dataset, info: DatasetInfo) -> bool:
    """False if the files just written went with a twin that was deleted meanwhile."""
    with _alone_with(info):
        if not get_store().exists(f"{info.folder}/pixels.bin"):
            return False
        if not Dataset.objects.filter(pk=dataset.pk).update(imported=info.plain()):
            release(info)  # it was itself deleted
    return True
