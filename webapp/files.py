"""The server's store, and downloads from it."""

from django.conf import settings
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from search_engine.store import FolderStore, Store


def get_store() -> Store:
    return FolderStore(settings.STORE_ROOT)


def download(content: bytes | str, title: str, suffix: str, content_type: str) -> HttpResponse:
    name = f"{slugify(title, allow_unicode=True)[:80] or 'archscout'}.{suffix}"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, content_type=content_type, headers=headers)
