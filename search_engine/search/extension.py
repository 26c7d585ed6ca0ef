"""Give a search more time or more trials."""

from typing import Self

from pydantic import Field, model_validator

from search_engine.errors import InputError
from search_engine.schema import Spec
from search_engine.search.config import LEAST_MINUTES, MOST_MINUTES, MOST_TRIALS, SearchConfig
from search_engine.search.records import SearchState

# New finalists may be slower to train than the first ones were.
_FINAL_MARGIN = 1.5


class Extension(Spec):
    minutes: float | None = Field(default=None, ge=LEAST_MINUTES, le=MOST_MINUTES)
    trials: int | None = Field(default=None, ge=1, le=MOST_TRIALS)

    @model_validator(mode="after")
    def _adds_something(self) -> Self:
        if not (self.minutes or self.trials):
            raise ValueError("give more minutes or more trials")
        return self

    def apply(self, config: SearchConfig, state: SearchState, now_s: float, trials_done: int) -> SearchConfig:
        """The new settings; `state` is changed in place.

        A search that has ended explores for that much longer, and then trains its new finalists like the earlier ones.
        """
        if state.phase in ("survey", "explore"):
            if (self.minutes and not config.minutes) or (self.trials and not config.trials):
                raise InputError(f"This search has no limit on {'trials' if config.minutes else 'minutes'} to raise.")
            if state.explore_until_s:
                state.explore_until_s += 60 * (self.minutes or 0)
            minutes = config.minutes and config.minutes + (self.minutes or 0)
            return config.replace(minutes=minutes, trials=config.trials and config.trials + (self.trials or 0))
        if state.phase != "done":
            raise InputError("A search can be extended while it explores, or once it is done.")
        state.phase, state.message, state.exhausted = "explore", "", False
        state.explore_until_s = now_s + 60 * self.minutes if self.minutes else None
        total_s = state.explore_until_s and state.explore_until_s + _FINAL_MARGIN * state.final_took_s + 10
        if total_s and state.in_rungs:
            total_s += (total_s - (state.explore_until_s or 0)) / 2  # a third of what follows exploring is the rungs'
        return config.replace(
            minutes=total_s and total_s / 60,
            trials=self.trials and trials_done + self.trials,
            final_epochs=state.final_epochs,
        )
