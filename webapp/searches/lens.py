"""How a reader looks at a search: their own reward, the plot's axis and host, and the trials' order and filters.

All of it is in the address, so that a view can be shared, and none of it changes the search.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import Literal

from django.http import QueryDict
from pydantic import Field

from search_engine.reports.view import Row, SearchView
from search_engine.schema import Name, Spec
from search_engine.strategies.reward import Cost, Reward
from webapp.searches.models import Search
from webapp.searches.reading import view_of
from webapp.searches.timings import view_on

Order = Literal["rank", "trial", "latency_ms", "val", "reward", "final_val", "final_test", "macs", "params"]


class Lens(Spec):
    """`selected` is a set of networks' numbers, as the bits of a hexadecimal number.

    `timing` is the id of a time that the search was measured again, whose latencies then stand in for its own.
    """

    cost: Cost | None = None
    target: float | None = Field(default=None, gt=0)
    alpha: float | None = Field(default=None, ge=-10, le=0)
    beta: float | None = Field(default=None, ge=-10, le=0)
    max_file_mb: float | None = Field(default=None, gt=0)
    axis: Cost | None = None
    timing: int | None = None
    sort: Order = "rank"
    reverse: bool = False
    show: Literal["all", "fitting", "finalists", "starred", "failed"] = "all"
    text: Name = ""
    selected: str = Field(default="", pattern=r"^[0-9a-f]*$")

    @classmethod
    def of(cls, query: QueryDict) -> "Lens":
        return cls.parse({name: query[name] for name in cls.model_fields if query.get(name)})

    def view(self, search: Search) -> SearchView:
        return view_on(view_of(search, self.reward(search)), search.timing(self.timing))

    def reward(self, search: Search) -> Reward | None:
        """The reader's own, if it differs from the search's."""
        own = search.config.reward.model_copy(update={"target": search.state.target})
        changes = {name: value for name in Reward.model_fields if (value := getattr(self, name)) is not None}
        if changes.get("cost", own.cost) != own.cost and not self.target:
            # A target in one unit says nothing in another, so the first trial's cost stands in.
            first = search.candidates.filter(saved__trial_number=1).first()
            changes["target"] = first and first.record.cost(changes["cost"])
        return asked if (asked := own.replace(**changes)) != own else None

    @cached_property
    def _selected(self) -> set[int]:
        return {at for at, bit in enumerate(reversed(f"{int(self.selected or '0', 16):b}")) if bit == "1"}

    def trials(self, view: SearchView, notes: dict[int, tuple[bool, str]]) -> list[Row]:
        """`notes` has the star and note of each network that has either."""
        reward, finalists, text = view.reward, set(view.state.finalists), self.text.casefold()
        shows: dict[str, Callable[[Row], object]] = {
            "all": lambda row: True,
            "fitting": lambda row: row.cost(reward.cost) <= (reward.target or inf),
            "finalists": lambda row: row.number in finalists,
            "starred": lambda row: row.number in notes and notes[row.number][0],
            "failed": lambda row: row.error,
        }
        rows = list(filter(shows[self.show], view.trials))
        if self.selected:
            rows = [row for row in rows if row.number in self._selected]
        if self.max_file_mb:
            rows = [row for row in rows if view.config.file_mb(row.params) <= self.max_file_mb]
        if text:
            rows = [row for row in rows if text in _searchable(row, notes.get(row.number, (False, ""))[1])]
        return sorted(rows, key=self._order(view, finalists), reverse=self.reverse)

    def _order(self, view: SearchView, finalists: set[int]) -> Callable[[Row], tuple[float, ...]]:
        def rank(row: Row) -> tuple[float, ...]:
            score = row.final.val_accuracy if row.final else view.reward_of(row) or 0
            return row.number != view.state.recommended, row.number not in finalists, row.status != "training", -score

        # The best comes first: the highest score, or the lowest cost.
        orders: dict[str, Callable[[Row], tuple[float, ...]]] = {
            "rank": rank,
            "trial": lambda row: (row.trial_number or 0,),
            "reward": lambda row: (-(view.reward_of(row) or 0),),
            "val": lambda row: (-row.trial.val_accuracy if row.trial else 0,),
            "final_val": lambda row: (-row.final.val_accuracy if row.final else 0,),
            "final_test": lambda row: (-row.final.test_accuracy if row.final else 0,),
        }
        sort = "reward" if self.sort == "rank" and view.asked_reward else self.sort
        return orders.get(sort, lambda row: (getattr(row, sort) or inf,))


def _searchable(row: Row, note: str) -> str:
    return " ".join([row.name, "{}×{}".format(*row.resolution), *row.stages, row.error, note]).casefold()


def notes_of(search: Search) -> dict[int, tuple[bool, str]]:
    marked = search.candidates.exclude(starred=False, note="").values_list("number", "starred", "note")
    return {number: (starred, note) for number, starred, note in marked}
