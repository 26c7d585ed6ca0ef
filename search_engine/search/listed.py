"""A search with nothing to choose: it times the networks that its space lists, and trains them alike."""

from typing import cast

from search_engine.search.budget import TRIAL_EPOCHS, Budget
from search_engine.search.context import Context
from search_engine.search.explore import Explorer
from search_engine.search.records import Candidate
from search_engine.spaces.fixed import FixedSpace

# Far larger networks than fit may take minutes to time, so the list is climbed in steps before it is halved.
_LONGEST_STEP = 8


def is_listed(search: Context) -> bool:
    space = search.setup.space
    return isinstance(space, FixedSpace) and space.take != "search"


def _candidate(search: Context, at: int) -> Candidate:
    space, architecture = cast(FixedSpace, search.setup.space), search.setup.architecture((at,))
    if not (candidate := search.candidates.find(architecture)):
        title = space.titles[at] if space.titles else ""
        candidate = search.candidates.add((at,), architecture, title=title, wanted=space.take == "all")
        search.measure(candidate, thorough=True)
    return search.candidates[candidate.number]


def _find_largest(search: Context, count: int) -> None:
    """Time the next network on the way to the last that fits, or mark that one as wanted."""
    fits, too_large = -1, count
    while too_large - fits > 1:
        at = 0 if fits < 0 else min(fits + _LONGEST_STEP, (fits + too_large) // 2)
        candidate = _candidate(search, at)
        if search.state.open_tasks or search.reference.error:
            return None
        target = search.settle_target()
        fits, too_large = (at, too_large) if search.fits(candidate) else (fits, at)
    if fits < 0:
        asked, least = search.reward.show(target), search.reward.show(search.cost(candidate))
        return search.end(f"The target of {asked} is out of reach: the smallest of these networks takes {least}.")
    search.candidates.update(_candidate(search, fits), wanted=True)
    return None


def time_list(search: Context) -> None:
    """In place of the survey."""
    space, state = cast(FixedSpace, search.setup.space), search.state
    if space.take == "largest" and not state.open_tasks:
        _find_largest(search, len(space.networks))
    elif not state.tasks_made:
        for at in range(len(space.networks)):
            _candidate(search, at)
    if state.open_tasks or state.phase == "failed":
        return None
    if search.reference.error:
        return search.end(f"{search.reference.name} failed: {search.reference.error}")
    costs = [search.cost(c) for c in search.candidates if not c.error]
    state.reachable, state.phase = (min(costs), max(costs)), "explore"
    state.trial_epochs = search.config.trial_epochs or TRIAL_EPOCHS
    search.settle_target()
    return None


class ListExplorer(Explorer):
    def learn(self, candidate: Candidate) -> None:
        """No strategy is waiting for results."""

    def advance(self, budget: Budget, now_s: float) -> None:
        search, state, candidates = self.search, self.state, self.candidates
        space, epochs = cast(FixedSpace, search.setup.space), state.trial_epochs or TRIAL_EPOCHS
        if not space.train:
            return search.end()
        deadline_s = budget.explore_until_s if search.config.final_epochs else budget.train_until_s(0)
        if space.inherit and not (search.reference.primer or search.reference.error):
            if not candidates.open("primer"):
                job = search.setup.training(search.reference, epochs)
                candidates.start("primer", search.reference, job, (now_s + deadline_s) / 2)
            return None
        primer = search.reference.primer
        if space.inherit and not primer:
            return search.end(f"{search.reference.name} failed: {search.reference.error}")
        begun = sum(bool(c.trial_number) for c in candidates)
        waiting = [c for c in candidates if c.wanted and not (c.trial_number or c.error)]
        room = min(
            budget.trainers - len(candidates.open("trial")), (search.config.trials or len(space.networks)) - begun
        )
        for number, candidate in enumerate(
            waiting[: max(room, 0)] if now_s < deadline_s or not begun else [], begun + 1
        ):
            candidate = candidates.update(candidate, trial_number=number, start_weights=primer and primer.weights)
            candidates.start("trial", candidate, search.setup.training(candidate, epochs), deadline_s)
        return None if state.open_tasks else self._choose_finalists()

    def _choose_finalists(self) -> None:
        """The most accurate, led by the best within the target. They are trained further only where that is asked."""
        search, state = self.search, self.state
        scores = {c.number: c.trial.val.value for c in self.candidates if c.trial and not c.error}
        state.favourites = sorted(scores, key=scores.__getitem__, reverse=True)
        if search.config.final_epochs or not scores:
            state.phase = "confirm"
            return
        best = [number for number in state.favourites if search.fits(self.candidates[number])][:1]
        state.finalists = list(dict.fromkeys(best + state.favourites))[: search.config.finalists]
        state.phase = "final"
