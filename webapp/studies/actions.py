"""What users do to a study, and how it goes on by itself. The pages and the API both call these."""

import logging

from django.db import Error as DatabaseError
from django.db import transaction
from django.shortcuts import get_object_or_404

from search_engine.errors import InputError
from search_engine.studies import base
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.datasets.models import Dataset
from webapp.hosts.models import Host
from webapp.searches import actions as search_actions
from webapp.searches.models import Search
from webapp.searches.reading import view_of
from webapp.studies.models import Study

log = logging.getLogger(__name__)
_GOING = (Search.Status.RUNNING, Search.Status.STOPPED)


def _take_next_step(study: Study) -> None:
    """One search at a time, so that searches that are compared have the trainers alike."""
    searches = study.searches
    if len(searches) < study.steps.count():
        raise InputError("One of its searches has been deleted.")
    if any(search.status in _GOING for search in searches.values()):
        return
    for name, search in searches.items():
        if search.status != Search.Status.DONE:
            raise InputError(f"{name}: {search.state.message or 'This search was cancelled.'}")
    if study.dataset.error:
        raise InputError(f"{study.dataset.name} could not be imported. {study.dataset.error}", "dataset")
    if not (data := study.dataset.info):
        return
    if step := study.spec.next_step(data, {name: view_of(search) for name, search in searches.items()}):
        name, config = step
        named = config.replace(name=f"{study.name[:150]}: {name}")
        study.steps.create(name=name, search=search_actions.start(study.owner, study.dataset, named, host=study.host))
    else:
        study.status = Study.Status.DONE
        study.save(update_fields=["status"])


@transaction.atomic
def start(user: User, dataset: Dataset, host: Host, spec: base.Study) -> Study:
    host.check_can_time(spec.measure_on)
    name = spec.name or f"{spec.title} on {dataset.name}"[:200]
    study = Study.objects.create(name=name, owner=user, dataset=dataset, host=host, settings=spec.plain())
    _take_next_step(study)
    return study


def advance_studies() -> None:
    """The sweeper calls this."""
    running = Study.objects.filter(status=Study.Status.RUNNING)
    for study_id in running.exclude(steps__search__status__in=_GOING).values_list("id", flat=True):
        try:
            with transaction.atomic():
                if study := running.select_for_update(no_key=True, skip_locked=True).filter(pk=study_id).first():
                    _take_next_step(study)
        except DatabaseError:
            raise  # passing: the next sweep tries again
        except Exception as error:
            log.exception("Study %s cannot go on.", study_id)
            running.filter(pk=study_id).update(status=Study.Status.FAILED, message=str(error))


def _locked(user: User, study: Study) -> Study:
    check_can_change(user, study)
    return get_object_or_404(Study.objects.select_for_update(no_key=True), pk=study.pk)


@transaction.atomic
def cancel(user: User, study: Study) -> Study:
    """Ends it for good, and keeps what it has found."""
    if (study := _locked(user, study)).status != Study.Status.RUNNING:
        raise InputError(f"This study has already ended: it is {study.status}.", "status")
    for search in study.searches.values():
        if search.status in _GOING:
            search_actions.cancel(user, search)
    study.status = Study.Status.CANCELLED
    study.save(update_fields=["status"])
    return study


@transaction.atomic
def delete(user: User, study: Study) -> None:
    """With its searches."""
    study = _locked(user, study)
    for search in study.searches.values():
        search_actions.delete(user, search)
    study.delete()
