"""A search's last phases: choose the finalists, time them again, train them at length, and recommend one."""

from collections.abc import Sequence

from search_engine.latency.spec import MeasureFileJob
from search_engine.search import rungs
from search_engine.search.budget import RUNG_GROWTH, Budget
from search_engine.search.context import Context
from search_engine.search.pareto import pareto_front
from search_engine.search.records import Candidate
from search_engine.search.selection import choose_finalists
from search_engine.training.spec import Trained

# Timing the front again gets this share of a search's time, at about a second for each network.
_FRONT_SHARE = 0.02
# A trial this far past the target may have been put there by noise.
_NEAR_MISS = 1.1


def _trial_accuracy(candidate: Candidate) -> float:
    return candidate.trial.val.value if candidate.trial else 0.0


def _loss(trained: Trained | None) -> float:
    return trained.val.loss if trained else 0.0


def _doubtful_front(search: Context, budget: Budget, trials: Sequence[Candidate]) -> list[Candidate]:
    """Members of the front that were timed only once, the nearest to the target first, as many as time allows."""
    front = pareto_front([trial for trial in trials if search.fits(trial, _NEAR_MISS)], search.cost, _trial_accuracy)
    room = min(_FRONT_SHARE * budget.total_s - sum(trial.confirmed for trial in trials), len(front))
    return sorted((trial for trial in front if not trial.confirmed), key=search.cost, reverse=True)[: max(0, int(room))]


def confirm(search: Context, budget: Budget, now_s: float) -> None:
    state = search.state
    if state.open_tasks:
        return None
    if not (trials := [c for c in search.candidates if c.can_go_on]):
        return search.end(f"Every training has failed. {next((c.error for c in search.candidates if c.error), '')}")
    search.settle_target()
    rung = state.top_rung
    while rung and not any(len(c.rungs) > rung and search.fits(c) for c in trials):
        rung -= 1
    finalists = choose_finalists(search, [c for c in trials if len(c.rungs) > rung], rung)
    # A new measurement may move one of them out, and another in.
    if doubtful := [c for c in finalists if not c.confirmed] or _doubtful_front(search, budget, trials):
        for candidate in doubtful:
            search.measure(candidate, thorough=True)
        return None
    # After an extension, the earlier finalists stay in the running.
    state.finalists = list(dict.fromkeys([*state.finalists, *(c.number for c in finalists)]))
    state.phase, state.final_began_s = "final", now_s
    if not (finalists := sorted((c for c in finalists if not c.final), key=search.epoch_s, reverse=True)):
        return None
    epochs, deadlines_s = budget.final_plan([search.epoch_s(c) for c in finalists], now_s)
    # Restarting from a cooled-down network sets it back at first, so only a longer training is worth it.
    if search.config.final_epochs or epochs > min(c.rungs[rung].epochs for c in finalists) / (1 + bool(rung)):
        in_rungs = (state.trial_epochs or 0) * (RUNG_GROWTH**rung - 1)
        # A given length counts from the trial, and a fitted one from now.
        state.final_epochs = search.config.final_epochs or round(epochs + in_rungs, 6)
        epochs = round(max(state.final_epochs - in_rungs, state.final_epochs / 10), 6)
        for candidate, deadline_s in zip(finalists, deadlines_s, strict=True):
            search.candidates.start("final", candidate, search.setup.training(candidate, epochs, rung), deadline_s)
    elif rung:
        for candidate in finalists:
            search.candidates.update(candidate, final=candidate.rungs[rung].since(candidate.rungs[0]), exported=None)
    return None


def start_export(search: Context, candidate: Candidate, deadline_s: float) -> None:
    """Export its longest training, unless that is done or under way."""
    busy = any(task.candidate == candidate.number for task in search.candidates.open("final", "export"))
    if candidate.trained and not (busy or candidate.exported or candidate.error):
        search.candidates.start("export", candidate, search.setup.export(candidate, candidate.trained), deadline_s)


def _objection(search: Context, finalist: Candidate) -> str:
    """Why it cannot be recommended, if it cannot."""
    file, show = finalist.exported, search.reward.show
    if not search.small_enough(finalist):
        return f"{finalist.name} is larger than {search.config.max_file_mb:g} MB"
    if not search.fits(finalist):
        return f"{finalist.name} takes {show(search.cost(finalist))}"
    if not file or (file.repairs and finalist.error):
        return f"{finalist.name} failed: {finalist.error}"
    if not file.faithful:
        return f"{finalist.name} loses over a point of accuracy in {search.config.measure_on.precision}"
    return ""


def final(search: Context, budget: Budget, now_s: float) -> None:
    state = search.state
    finalists = [search.candidates[number] for number in state.finalists]
    for finalist in finalists:
        start_export(search, finalist, budget.export_until_s(now_s))
        # A repaired file is not the one that was timed, and was made on a machine that need not be the host.
        if (file := finalist.exported) and file.repairs and finalist.timed_bundle != file.bundle:
            job = MeasureFileJob(file=file.bundle, target=search.config.measure_on)
            search.candidates.start("measure", search.candidates.update(finalist, timed_bundle=file.bundle), job)
    if state.open_tasks:
        return
    search.settle_target()
    rungs.record(search)
    state.recommended, state.final_took_s = None, max(state.final_took_s, now_s - state.final_began_s)
    if sound := [finalist for finalist in finalists if not _objection(search, finalist)]:
        best = max(sound, key=lambda c: (c.exported.val.value if c.exported else 0, -_loss(c.trained), -search.cost(c)))
        state.recommended = best.number
    else:
        objections = "; ".join(_objection(search, finalist) for finalist in finalists)
        state.message = f"No finalist can be recommended within {search.reward.show(state.target or 0)}: {objections}."
    search.end()
