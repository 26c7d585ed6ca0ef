"""What users do to a search. The pages and the API both call these."""

from typing import Any

from django.db import transaction
from django.shortcuts import get_object_or_404
from django.utils import timezone

from search_engine.architecture.spec import Architecture
from search_engine.errors import InputError
from search_engine.search.config import SearchConfig
from search_engine.search.extension import Extension
from search_engine.spaces.fixed import FixedSpace
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.datasets.models import Dataset
from webapp.hosts.models import Host
from webapp.jobs import queue
from webapp.jobs.leftovers import tidy
from webapp.searches.discards import discard_weights
from webapp.searches.models import Candidate, Search


@transaction.atomic
def start(
    user: User, dataset: Dataset, config: SearchConfig, edit_of: Search | None = None, host: Host | None = None
) -> Search:
    host = host or Host.local()
    host.check_can_time(config.measure_on)
    if dataset.error:
        raise InputError(f"{dataset.name} could not be imported. {dataset.error}", "dataset")
    name = config.name or f"{dataset.name[:180]}, search {dataset.searches.count() + 1}"
    settings = dict.fromkeys(("asked", "settings"), config.plain())
    search = Search.objects.create(name=name, owner=user, dataset=dataset, host=host, edit_of=edit_of, **settings)
    queue.wake_search(search.pk)
    return search


def _locked(user: User, search: Search) -> Search:
    check_can_change(user, search)
    return get_object_or_404(Search.objects.select_for_update(no_key=True).defer("strategy_state"), pk=search.pk)


def _become(search: Search, status: Search.Status) -> Search:
    search.elapsed_s, search.ticked_at = search.now_s(), timezone.now()
    search.status, search.revision = status, search.revision + 1
    search.saved_state = {**search.saved_state, "message": ""}
    search.save()
    if status == Search.Status.RUNNING:
        queue.announce_queued(search.jobs.all())
        queue.wake_search(search.pk)
    return search


def _switch(user: User, search: Search, status: Search.Status) -> Search:
    search = _locked(user, search)
    if search.status not in (Search.Status.RUNNING, Search.Status.STOPPED):
        raise InputError(f"This search has already ended: it is {search.status}.", "status")
    return _become(search, status)


@transaction.atomic
def stop(user: User, search: Search) -> Search:
    """Its trainings save a checkpoint and make way at their next heartbeat."""
    return _switch(user, search, Search.Status.STOPPED)


@transaction.atomic
def resume(user: User, search: Search) -> Search:
    return _switch(user, search, Search.Status.RUNNING)


@transaction.atomic
def cancel(user: User, search: Search) -> Search:
    """Ends it for good, and keeps what it has found."""
    search = _switch(user, search, Search.Status.CANCELLED)
    for unfinished in search.candidates.filter(jobs__told=False, jobs__kind="train", jobs__search=search):
        unfinished.saved, unfinished.revision = (
            {**unfinished.saved, "error": "Its training was cancelled."},
            search.revision,
        )
        unfinished.save(update_fields=["saved", "revision"])
    search.jobs.filter(told=False).delete()
    discard_weights(search)
    transaction.on_commit(tidy, robust=True)
    return search


@transaction.atomic
def extend(user: User, search: Search, extension: Extension) -> Search:
    search = _locked(user, search)
    if search.status == Search.Status.CANCELLED or search.edit_of_id:
        raise InputError("This search cannot be extended.", "status")
    state = search.state
    search.config = extension.apply(search.config, state, search.now_s(), search.trials_done)
    search.settings, search.saved_state = search.config.plain(), state.model_dump(mode="json", exclude={"strategy"})
    return _become(search, Search.Status.RUNNING)


@transaction.atomic
def delete(user: User, search: Search) -> None:
    _locked(user, search).delete()
    transaction.on_commit(tidy, robust=True)


def annotate(user: User, candidate: Candidate, **changes: Any) -> None:
    """Set `starred` or `note`."""
    check_can_change(user, candidate.search)
    Candidate.objects.filter(pk=candidate.pk).update(**changes)
    candidate.refresh_from_db(fields=["starred", "note"])


def train_edited(user: User, candidate: Candidate, architecture: Architecture) -> Search:
    """A search of this one network, timed and trained as the original's networks were, and shown on their plot."""
    original = candidate.search.edit_of or candidate.search
    check_can_change(user, original)
    config, state, space = original.config, original.state, candidate.search.config.space
    if not state.trial_epochs or isinstance(space, str):
        raise InputError("This search has not begun to train.")
    name = f"Edit {original.edits.count() + 1}"
    only = FixedSpace(name=name, networks=(architecture,), cut_from=space.pretrained(candidate.record.choices))
    edited = config.replace(
        name=f"{original.name[:180]}: {name}",
        space=only,
        reward={},
        max_file_mb=None,
        minutes=None,
        trials=1,
        trial_epochs=state.trial_epochs,
        final_epochs=state.final_epochs or config.final_epochs,
    )
    return start(user, original.dataset, edited, edit_of=original, host=original.host)
