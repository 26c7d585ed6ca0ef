"""Delete the jobs' files that no row refers to. Searches share trainings, so a file goes with its last user."""

from django.apps import apps
from django.db import connection, models, transaction
from django.db.models import Q

from search_engine.leftovers import JOB_FILE, JOBS, delete_files, unused
from webapp import locks
from webapp.files import get_store
from webapp.jobs.models import Job
from webapp.networks.models import Training


def _named_in(table: str, column: str, condition: str = "true") -> str:
    return f"SELECT unnest(regexp_matches(\"{column}\"::text, '{JOB_FILE}', 'g')) FROM {table} WHERE {condition}"


def _used() -> set[str]:
    """One statement, so that a result on its way from a job to a candidate is seen in one of them."""
    jobs = Job._meta.db_table
    parts = [
        f"SELECT '{JOBS}/' || id FROM {jobs} WHERE status <> 'done'",
        _named_in(jobs, "payload", "status <> 'done'"),
        _named_in(jobs, "result", "NOT told"),
        *(
            _named_in(model._meta.db_table, field.get_attname())
            for model in apps.get_models()
            if model._meta.app_label not in ("jobs", "networks")  # what is kept only for reuse holds no file
            for field in model._meta.fields
            if isinstance(field, models.JSONField)
        ),
    ]
    with connection.cursor() as cursor:
        cursor.execute(" UNION ".join(parts))
        return {name for (name,) in cursor.fetchall()}


def tidy() -> None:
    store = get_store()
    stored = list(store.names(JOBS))  # first, or a job that begins meanwhile would seem to have no row
    if not (doomed := stored and unused(stored, _used())):
        return
    with transaction.atomic():
        locks.lock_until_commit(locks.TRAININGS)
        # Weights that teach or start another search outlive their predictions, and a reused training needs both.
        Training.objects.filter(Q(result__weights__in=doomed) | Q(result__predictions__in=doomed)).delete()
    used = _used()  # a search may have reused one of them just before
    with locks.shared_if_free(locks.FILES) as no_backup:
        if no_backup:  # or else a later call deletes them
            delete_files(store, unused(doomed, used), used)
