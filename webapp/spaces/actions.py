"""What the pages and the API do to saved spaces."""

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import Http404, HttpResponse

from search_engine.errors import InputError
from search_engine.spaces.builtin import Space
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.spaces.designs import Design, read_design
from webapp.spaces.documents import FileFormat, download_document, read_upload
from webapp.spaces.models import SavedSpace


def _write(saved: SavedSpace, design: Design) -> SavedSpace:
    if not design.space.name:
        raise InputError("Give the space a name.", "space.name")
    saved.name, saved.content = design.space.name, design.plain()
    saved.save()
    return saved


def create(user: User, design: Design) -> SavedSpace:
    return _write(SavedSpace(owner=user), design)


@transaction.atomic
def change(user: User, saved: SavedSpace, design: Design, revision: int | None) -> SavedSpace:
    """`revision` is the one that the change started from. Without it, the last writer wins."""
    check_can_change(user, saved)
    if not (current := SavedSpace.objects.select_for_update().filter(pk=saved.pk).first()):
        raise Http404
    if revision not in (None, current.revision):
        raise InputError("This space was saved elsewhere since you opened it. Save yours as a copy.", "revision")
    current.revision += 1
    return _write(current, design)


def copy(user: User, saved: SavedSpace) -> SavedSpace:
    return create(user, saved.design.named(f"{saved.name[:190]} (copy)"))


def delete(user: User, saved: SavedSpace) -> None:
    check_can_change(user, saved)
    saved.delete()


def import_file(user: User, file: UploadedFile) -> SavedSpace:
    try:
        return create(user, read_design(read_upload(file), file.name or "The file"))
    except InputError as error:
        raise InputError(str(error), "file") from None


def export(space: Space, file_format: FileFormat) -> HttpResponse:
    """A search file that holds only the space."""
    return download_document({"space": space.plain()}, space.name, file_format)
