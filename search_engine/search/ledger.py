"""A search's candidates and open tasks, with a note of what changed, so that an executor saves only that."""

from collections.abc import Iterable, Iterator
from math import inf
from typing import Any

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.jobs import Job
from search_engine.search.records import Candidate, SearchState, Step, Task
from search_engine.spaces.base import Choices


class Ledger:
    def __init__(self, state: SearchState, candidates: Iterable[Candidate]) -> None:
        self._state = state
        self._by_number = {candidate.number: candidate for candidate in candidates}
        self._number_of = {candidate.key: candidate.number for candidate in self}
        self._changed: set[int] = set()
        self._new_tasks: list[Task] = []

    def __iter__(self) -> Iterator[Candidate]:
        return iter(list(self._by_number.values()))

    def __getitem__(self, number: int) -> Candidate:
        return self._by_number[number]

    def find(self, architecture: Architecture) -> Candidate | None:
        number = self._number_of.get(build_graph(architecture).key)
        return self[number] if number else None

    def add(self, choices: Choices, architecture: Architecture, **fields: Any) -> Candidate:
        graph, number = build_graph(architecture), len(self._by_number) + 1
        self._number_of[graph.key] = number
        cost = count(graph.layers)._asdict()
        return self._put(
            Candidate(number=number, choices=choices, architecture=architecture, key=graph.key, **cost, **fields)
        )

    def update(self, candidate: Candidate, **changes: Any) -> Candidate:
        return self._put(self[candidate.number].model_copy(update=changes))

    def _put(self, candidate: Candidate) -> Candidate:
        self._by_number[candidate.number] = candidate
        self._changed.add(candidate.number)
        return candidate

    def start(self, step: Step, candidate: Candidate, job: Job, deadline_s: float = inf) -> None:
        self._state.tasks_made += 1
        task = Task(
            id=self._state.tasks_made,
            step=step,
            candidate=candidate.number,
            job=job,
            deadline_s=None if deadline_s == inf else deadline_s,
        )
        self._state.open_tasks[task.id] = task
        self._new_tasks.append(task)

    def open(self, *steps: Step) -> list[Task]:
        return [task for task in self._state.open_tasks.values() if task.step in steps]

    def take_new_tasks(self) -> list[Task]:
        tasks, self._new_tasks = self._new_tasks, []
        return tasks

    def take_changed(self) -> list[Candidate]:
        changed, self._changed = self._changed, set()
        return [self[number] for number in sorted(changed)]
