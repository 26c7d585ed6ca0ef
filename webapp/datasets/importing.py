"""Adding a dataset, and the job that reads it."""

import os
import uuid
from pathlib import Path
from typing import Literal

from django.core.exceptions import PermissionDenied
from django.core.files.move import file_move_safe
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.db import transaction

from search_engine.datasets.dataset import SAMPLE_NAME, SAMPLE_PATH
from search_engine.errors import InputError, Stopped
from search_engine.schema import Spec
from search_engine.workplace import Workplace
from webapp.accounts.models import User
from webapp.datasets.models import Dataset
from webapp.files import get_store
from webapp.jobs import queue


class Import(Spec):
    """Both the job and its result: the dataset's row holds the rest."""

    kind: Literal["import"] = "import"


@transaction.atomic
def sample() -> Dataset:
    dataset, created = Dataset.objects.get_or_create(is_sample=True, defaults={"name": SAMPLE_NAME})
    if created or dataset.error:
        queue.enqueue(Import(), dataset=dataset)
    return dataset


def _keep(file: UploadedFile) -> str:
    name = f"uploads/{uuid.uuid4().hex}"
    with get_store().writing(name) as target:
        if isinstance(file, TemporaryUploadedFile):
            file_move_safe(file.temporary_file_path(), str(target))
        else:
            target.write_bytes(file.read())
    return name


@transaction.atomic
def add_dataset(user: User, name: str = "", file: UploadedFile | None = None, path: str = "") -> Dataset:
    if bool(file) == bool(path):
        raise InputError("Give either a file to upload or a path on the server.", "file")
    if file:
        fields = {"name": name or Path(file.name or "").stem, "upload": _keep(file)}
    elif not user.is_superuser:
        raise PermissionDenied("Only an administrator can read a path on the server.")
    elif not os.path.exists(source := os.path.abspath(os.path.expanduser(path))):  # noqa: PTH100, PTH110, PTH111
        raise InputError(f"There is no file or folder at {source} on the server.", "path")
    else:
        fields = {"name": name or Path(source).name, "source": source}
    dataset = Dataset.objects.create(owner=user, **{**fields, "name": fields["name"][:200]})
    queue.enqueue(Import(), dataset=dataset)
    return dataset


def run_import(dataset: Dataset, place: Workplace) -> Import:
    from search_engine.datasets.importing import import_dataset  # only the worker that imports needs SciPy

    def progress(done: float) -> None:
        if not place.report(done, ()):
            raise Stopped

    if not dataset.imported:
        path = place.store.path(dataset.upload) if dataset.upload else Path(dataset.source)
        info = import_dataset(SAMPLE_PATH if dataset.is_sample else path, place.store, progress)
        Dataset.objects.filter(pk=dataset.pk).update(imported=info.plain())
    return Import()
