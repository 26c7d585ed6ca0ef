"""The server's store, and downloads from it."""

from functools import cache

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from search_engine.store import FolderStore, Store, StoreUnavailable
from webapp import locks


@cache
def get_store() -> Store:
    if not settings.STORAGE_URL:
        return FolderStore(settings.STORE_ROOT)
    from webapp.bucket import BucketStore  # boto3 is slow to import

    return BucketStore(settings.STORAGE_URL, settings.HOME.folder("cache"), settings.CACHE_GB * 1e9)


def delete_file(name: str) -> None:
    """Waits for a backup, whose rows may still refer to it."""
    with locks.locked(locks.FILES, shared=True):
        get_store().delete(name)


def store_location() -> str:
    return settings.STORAGE_URL or str(settings.STORE_ROOT)


class ExplainStoreTrouble(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return JsonResponse({"detail": str(error)}, status=503) if isinstance(error, StoreUnavailable) else None


def download(content: bytes | str, title: str, suffix: str, content_type: str) -> HttpResponse:
    name = f"{slugify(title, allow_unicode=True)[:80] or 'archscout'}.{suffix}"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, content_type=content_type, headers=headers)
