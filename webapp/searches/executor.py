"""The web app's executor: tell a search its new results, ask for more, and commit both together."""

import logging

from django.db import Error as DatabaseError
from django.db import transaction
from django.utils import timezone

from search_engine.jobs import RESULT
from search_engine.reports.view import Row
from search_engine.search import machine
from search_engine.search.records import Task
from webapp import locks
from webapp.jobs import queue, sharing
from webapp.jobs.models import Job
from webapp.networks.models import Network
from webapp.networks.reuse import known_result
from webapp.searches.discards import discard_weights
from webapp.searches.models import Candidate, Search
from webapp.searches.reading import is_kept_waiting

log = logging.getLogger(__name__)
# Each running search as last committed, with its revision. Only a shortcut: the rows restore it just as well.
_warm: dict[int, tuple[int, machine.Search]] = {}


def advance(search_id: int) -> None:
    revision, engine = _warm.pop(search_id, (None, None))
    running = Search.objects.filter(pk=search_id, status=Search.Status.RUNNING)
    try:
        with transaction.atomic():
            if not (search := running.select_for_update(no_key=True).defer("strategy_state").first()):
                return
            engine = _advance(search, engine if revision == search.revision else None)
    except DatabaseError:
        raise  # passing: the next sweep tries again
    except Exception as error:
        log.exception("Search %s cannot go on.", search_id)
        if search := running.first():
            # Stopped, not failed, so that it can be resumed once the fault is mended.
            _halt(search, Search.Status.STOPPED, f"The search met an error and stopped: {error}")
        return
    if engine and not engine.finished:
        _warm[search_id] = search.revision, engine


def _halt(search: Search, status: Search.Status, message: str) -> None:
    search.status, search.revision = status, search.revision + 1
    search.saved_state = {**search.saved_state, "message": message}
    search.save(update_fields=["status", "revision", "saved_state"])


def _restore(search: Search) -> machine.Search | None:
    if not (data := search.dataset.info):
        if search.dataset.error:
            _halt(search, Search.Status.FAILED, f"The dataset cannot be used. {search.dataset.error}")
        return None
    state = search.state.model_copy(update={"strategy": search.strategy_state})
    engine = machine.Search(search.config, data, state, (c.record for c in search.candidates.order_by("number")))
    search.settings = engine.config.plain()
    search.save(update_fields=["settings"])
    return engine


def _advance(search: Search, engine: machine.Search | None) -> machine.Search | None:
    engine = engine or _restore(search)
    if engine and not is_kept_waiting(search):
        search.elapsed_s = search.now_s()
    search.ticked_at = timezone.now()
    search.save(update_fields=["elapsed_s", "ticked_at"])
    if not engine:
        return None
    ended = list(search.jobs.filter(told=False, status=Job.Status.DONE).order_by("id").only("search", "task", "result"))
    for job in ended:
        engine.tell(job.task or 0, RESULT.validate_python(job.result), search.elapsed_s)
    search.jobs.filter(pk__in=[job.pk for job in ended]).update(told=True)
    phase = engine.state.phase
    # Rungs and finals are planned when no trial is under way, and must not count on borrowed trainers.
    trainers = sharing.trainers_for(search, exploring=bool(engine.candidates.open("trial")))
    tasks = engine.ask(trainers, search.elapsed_s)
    if ended or tasks or phase != engine.state.phase:
        _commit(search, engine)
        locks.lock_until_commit(locks.TRAININGS, shared=True)
        for task in tasks:
            _start(search, task)
    return engine


def _commit(search: Search, engine: machine.Search) -> None:
    search.revision += 1
    changed = [
        Candidate(
            search=search,
            number=c.number,
            network=Network.of(c.architecture),
            saved=c.plain(),
            revision=search.revision,
        )
        for c in engine.candidates.take_changed()
    ]
    Candidate.objects.bulk_create(
        changed, update_conflicts=True, unique_fields=["search", "number"], update_fields=["saved", "revision"]
    )
    state = engine.snapshot()
    search.saved_state = state.model_dump(mode="json", exclude={"strategy"})
    search.strategy_state = state.strategy
    search.trials_done = sum(candidate.finished_s is not None for candidate in engine.candidates)
    search.best = Row.of(engine.candidates[state.recommended]).plain() if state.recommended else None
    if engine.finished:
        search.status = state.phase
        search.jobs.exclude(status=Job.Status.DONE).delete()
        discard_weights(search)
    search.save()


def _start(search: Search, task: Task) -> None:
    fields = {
        "search": search,
        "task": task.id,
        "deadline_s": task.deadline_s,
        "candidate": search.candidates.only("id", "search").get(number=task.candidate),
        "host": search.host if task.step == "measure" else None,
    }
    if result := known_result(task.job, search.host):
        Job.objects.create(
            kind=task.job.kind, payload=task.job.plain(), status=Job.Status.DONE, result=result, **fields
        )
        queue.wake_search(search.pk)
    else:
        queue.enqueue(task.job, **fields)
