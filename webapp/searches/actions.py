"""What users do to a search. The pages and the API both call these."""

from django.db import transaction
from django.utils import timezone

from search_engine.errors import InputError
from search_engine.search.config import SearchConfig
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.datasets.models import Dataset
from webapp.hosts.models import Host
from webapp.jobs import queue
from webapp.searches.models import Search


@transaction.atomic
def start(user: User, dataset: Dataset, config: SearchConfig) -> Search:
    if dataset.error:
        raise InputError(f"{dataset.name} could not be imported. {dataset.error}", "dataset")
    name = config.name or f"{dataset.name[:180]}, search {dataset.searches.count() + 1}"
    search = Search.objects.create(name=name, owner=user, dataset=dataset, host=Host.local(), settings=config.plain())
    queue.wake_search(search.pk)
    return search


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
