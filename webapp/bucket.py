"""A store in S3-compatible storage, with local copies of what was used last."""

import hashlib
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock
from storages.backends.s3 import S3Storage

from search_engine.errors import InputError
from search_engine.store import StoreUnavailable, needing_room, replacing

# A copy this fresh may have been handed out and not yet opened.
_IN_USE_S = 60
_DELETES_A_REQUEST = 1000


class BucketStore:
    """`url` is `s3://BUCKET/PREFIX`. The endpoint and the keys are found as AWS's own tools find them."""

    def __init__(self, url: str, cache: Path, cache_bytes: float) -> None:
        address = urlsplit(url)
        if address.scheme != "s3" or not address.hostname or address.hostname != address.netloc:
            raise InputError("STORAGE_URL must look like s3://BUCKET/PREFIX. Give the server in AWS_ENDPOINT_URL.")
        self._url, self._cache, self._cache_bytes = url, cache, cache_bytes
        self._prefix = f"{address.path.strip('/')}/".lstrip("/")
        config = Config(connect_timeout=5, retries={"mode": "standard"}, max_pool_connections=32)
        self._storage = S3Storage(bucket_name=address.netloc, client_config=config)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, Boto3Error, ClientError) as error:
            raise StoreUnavailable(f"{self._url} cannot be used: {error}") from None

    def _folder(self, name: str) -> Path:
        with needing_room(self._cache):
            (self._cache / name).mkdir(parents=True, exist_ok=True)
        return self._cache / name

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        """The file may go at any moment, as a checkpoint does while a backup is written."""
        with self._asking():
            try:
                yield
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                    raise FileNotFoundError(f"{self._url} has no file {name}.") from None
                raise

    def _copy_of(self, name: str) -> Path:
        """Named for the stored version, since another machine may replace a checkpoint."""
        version = self._storage.bucket.Object(self._prefix + name).e_tag
        key = hashlib.sha256(f"{self._url} {name} {version}".encode()).hexdigest()[:32]
        return self._folder("copies") / (key + Path(name).suffix)

    def path(self, name: str) -> Path:
        with self._reading(name):
            copy = self._copy_of(name)
            # A machine's trainers all want a new dataset at once, and one download serves them.
            with FileLock(self._folder("locks") / copy.name[:2]):
                if copy.exists():
                    copy.touch()
                else:
                    self._evict()
                    with replacing(copy) as partial:
                        self._storage.bucket.download_file(self._prefix + name, str(partial))
        return copy

    def exists(self, name: str) -> bool:
        with self._asking():
            return self._storage.exists(self._prefix + name) or any(self.names(name))

    def names(self, folder: str = "") -> Iterator[str]:
        with self._asking():
            for found in self._storage.bucket.objects.filter(Prefix=self._prefix + (folder and f"{folder}/")):
                if not found.key.endswith("/"):
                    yield found.key.removeprefix(self._prefix)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        self._evict()
        written = self._folder("copies") / uuid.uuid4().hex
        with replacing(written) as partial:
            yield partial
        try:
            with self._asking():
                written.touch()
                self._storage.bucket.upload_file(str(written), self._prefix + name)
                written.replace(self._copy_of(name))
        finally:
            written.unlink(missing_ok=True)

    def scratch(self) -> Path:
        return self._folder("scratch")

    def delete(self, name: str) -> None:
        with self._asking():
            names = iter([*self.names(name), name])
            while keys := [{"Key": self._prefix + each} for each in islice(names, _DELETES_A_REQUEST)]:
                self._storage.bucket.delete_objects(Delete={"Objects": keys})

    def _evict(self) -> None:
        """The largest copy does not count, or a dataset above the limit would be fetched for every training."""
        copies = []
        for copy in self._folder("copies").iterdir():
            with suppress(FileNotFoundError):  # another process evicts too
                copies.append((copy.stat().st_mtime, copy.stat().st_size, copy))
        sizes = [size for _, size, _ in copies]
        excess = sum(sizes) - max(sizes, default=0) - self._cache_bytes
        for used_at, size, copy in sorted(copies):
            if excess > 0 and used_at < time.time() - _IN_USE_S:
                copy.unlink(missing_ok=True)
                excess -= size
