"""What users do to a search. The pages and the API both call these."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from search_engine.errors import InputError
from search_engine.search.config import SearchConfig
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.datasets.importing import add_dataset, sample
from webapp.datasets.models import Dataset
from webapp.hosts.models import Host
from webapp.jobs import queue
from webapp.searches.models import Search


@transaction.atomic
def start(user: User, dataset: Dataset, config: SearchConfig) -> Search:
    if dataset.error:
        raise InputError(f"{dataset.name} could not be imported. {dataset.error}", "dataset")
    name = config.name or f"{dataset.name[:180]}, search {dataset.searches.count() + 1}"
    settings = dict.fromkeys(("asked", "settings"), config.plain())
    search = Search.objects.create(name=name, owner=user, dataset=dataset, host=Host.local(), **settings)
    queue.wake_search(search.pk)
    return search


@transaction.atomic
def start_from_file(user: User, settings: dict[str, Any], dataset: Dataset | None) -> Search:
    """A search file's `data` is a path on the server, which only an administrator may name."""
    path = settings.pop("data", None)
    config = SearchConfig.parse(settings)
    if path is not None and not dataset:
        if not (isinstance(path, str) and path.startswith(("/", "~"))):
            raise InputError("The file's data is not a full path on the server. Choose a dataset in its place.", "data")
        dataset = add_dataset(user, path=path)
    return start(user, dataset or sample(), config)


def _switch(user: User, search: Search, before: Search.Status, after: Search.Status) -> Search:
    check_can_change(user, search)
    search = Search.objects.select_for_update(no_key=True).defer("strategy_state").get(pk=search.pk)
    if search.status not in (before, after):
        raise InputError(f"This search has already ended: it is {search.status}.", "status")
    search.elapsed_s, search.ticked_at = search.now_s(), timezone.now()
    search.status, search.revision = after, search.revision + 1
    search.saved_state = {**search.saved_state, "message": ""}
    search.save()
    return search


@transaction.atomic
def stop(user: User, search: Search) -> Search:
    """Its trainings save a checkpoint and make way at their next heartbeat."""
    return _switch(user, search, Search.Status.RUNNING, Search.Status.STOPPED)


@transaction.atomic
def resume(user: User, search: Search) -> Search:
    search = _switch(user, search, Search.Status.STOPPED, Search.Status.RUNNING)
    queue.announce_queued(search.jobs.all())
    queue.wake_search(search.pk)
    return search
