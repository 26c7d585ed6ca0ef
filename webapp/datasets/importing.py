"""Adding a dataset, and the job that reads it."""

import os
import uuid
from pathlib import Path
from typing import Literal

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.files.move import file_move_safe
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.db import transaction
from django.http import HttpRequest

from search_engine.datasets import limits
from search_engine.datasets.dataset import SAMPLE_NAME, SAMPLE_PATH
from search_engine.errors import InputError, Stopped
from search_engine.schema import Spec
from search_engine.workplace import Workplace
from webapp.accounts.models import User
from webapp.datasets.models import Dataset
from webapp.datasets.storage import adopt
from webapp.files import get_store
from webapp.jobs import queue

# What a form adds round its file.
_FORM_BYTES = 64 * 1024


class Import(Spec):
    """Both the job and its result: the dataset's row holds the rest."""

    kind: Literal["import"] = "import"


@transaction.atomic
def sample() -> Dataset:
    dataset, created = Dataset.objects.get_or_create(is_sample=True, defaults={"name": SAMPLE_NAME})
    if created or dataset.error:
        queue.enqueue(Import(), dataset=dataset)
    return dataset


def check_upload(request: HttpRequest) -> None:
    """Refuse from the headers, before any of the body is read."""
    length = request.headers.get("Content-Length", "")
    size = int(length) - _FORM_BYTES if length.isdecimal() else 0
    try:
        limits.check_limit(size, limits.MAX_ARCHIVE_BYTES, "bytes in an archive")
        limits.check_room(size, Path(str(settings.FILE_UPLOAD_TEMP_DIR)), "the upload")
    except InputError as error:
        raise InputError(str(error), "file") from None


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
        fields = {"name": name or Path(file.name or "").stem.removesuffix(".tar"), "upload": _keep(file)}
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
        if not place.report(done):
            raise Stopped

    path = place.store.path(dataset.upload) if dataset.upload else Path(dataset.source)
    done = bool(dataset.imported)
    while not done:
        done = adopt(dataset, import_dataset(SAMPLE_PATH if dataset.is_sample else path, place.store, progress))
    return Import()
