"""When a large search ends, its hopeless trials give up their weights. Their scores, curves and predictions stay."""

import numpy as np

from search_engine.search import records
from webapp.searches.models import Candidate, Search

# A trial is hopeless when this many others are both as cheap and more accurate.
BEATEN_BY = 50


def _without_weights(record: records.Candidate) -> records.Candidate:
    trial, *promoted = (rung.replace(weights="") for rung in record.rungs)
    return record.replace(trial=trial, promoted=promoted)


def discard_weights(search: Search) -> None:
    """The files go when nothing refers to them any more."""
    if search.trials_done <= BEATEN_BY:
        return
    trials = [candidate for candidate in search.candidates.all() if candidate.record.trial]
    costs = np.array([trial.record.cost(search.config.reward.cost) for trial in trials])
    scores = np.array([trial.record.rungs[0].val.value for trial in trials])
    top = max((len(trial.record.promoted) for trial in trials), default=0)
    asked_for = set(search.candidates.filter(jobs__search=None, jobs__kind__in=("train", "export")))
    finalists = search.saved_state.get("finalists", [])

    def is_of_interest(trial: Candidate) -> bool:
        record = trial.record
        chosen = record.number in finalists or record.final or record.exported or 0 < top == len(record.promoted)
        return bool(chosen or record.label or record.title or trial.starred or trial.note or trial in asked_for)

    hopeless = [
        trial
        for trial, cost, score in zip(trials, costs, scores, strict=True)
        if not is_of_interest(trial) and ((costs <= cost) & (scores > score)).sum() >= BEATEN_BY
    ]
    for trial in hopeless:
        trial.saved = _without_weights(trial.record).plain()
    Candidate.objects.bulk_update(hopeless, ["saved"], batch_size=200)
