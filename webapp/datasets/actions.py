"""What an owner can do to a dataset."""

from django.db import transaction

from search_engine.errors import InputError
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.datasets.models import Dataset
from webapp.datasets.storage import release
from webapp.files import delete_file


def set_mirror(user: User, dataset: Dataset, mirror: bool) -> None:
    """For trainings from now on: a search that has begun holds its own recipe."""
    check_can_change(user, dataset)
    if not dataset.info:
        raise InputError("Mirroring can be set once the dataset has been read.", "mirror")
    dataset.info = dataset.info.replace(mirror=mirror)
    dataset.imported = dataset.info.plain()
    dataset.save(update_fields=["imported"])


def delete(user: User, dataset: Dataset) -> None:
    """The files go after the row, so a failure never leaves a dataset without them. A server path is not touched."""
    check_can_change(user, dataset)
    with transaction.atomic():
        # Read again under a lock, as its import may just have ended or a search may be starting.
        if not (current := Dataset.objects.select_for_update().filter(pk=dataset.pk).first()):
            return
        if count := current.searches.count():
            users = "1 search uses" if count == 1 else f"{count:,} searches use"
            raise InputError(f"{dataset.name} cannot be deleted: {users} it.", "dataset")
        current.delete()
    if current.upload:
        delete_file(current.upload)
    if current.info:
        release(current.info)
