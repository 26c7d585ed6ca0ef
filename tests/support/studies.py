"""Searches and studies on made-up results, and each study at its smallest."""

from search_engine.reports.view import Row, SearchView
from search_engine.search.machine import Search
from search_engine.studies import parse_study
from search_engine.studies.base import Run
from tests.support.simulation import DATA, seconds, simulate

_FEW = {"trials": 4, "strategy": "random"}
SMALL = {
    "scaling": {"step": 0.4, "phis": [1], "inherit": True, "target_ms": 2},
    "b0-search": _FEW,
    "llr": {"minutes": 0.5, "against": ["random"]},
    "blocks": {"widths": [8, 16], "batches": [1, 4], "presets": ["mobilenet-v2", "genet-light"]},
    **dict.fromkeys(("constraint", "objective", "factorisation", "layer-types", "se", "scale-or-search"), _FEW),
    "multipliers": {"widths": [0.5, 1], "resolutions": [0.5, 1]},
}


def searched(config, answer=simulate, trainers=2):
    """The ended search, and the tasks that it asked for."""
    search, now, asked, running = Search(config, DATA), 0.0, [], []
    while True:
        tasks = search.ask(trainers, now)
        asked += tasks
        running = sorted([*running, *((now + seconds(task.job), task) for task in tasks)], key=lambda pair: pair[0])
        if search.finished:
            return search, asked
        now, task = running.pop(0)
        search.tell(task.id, answer(task.job), now)


def view_of(search):
    return SearchView(search.config, search.state, [Row.of(candidate) for candidate in search.candidates])


def studied(key, answer=simulate, **settings):
    """Its runs and its sections, each by name."""
    study, runs = parse_study({"study": key, **SMALL[key], **settings}), {}
    while step := study.next_step(DATA, {name: run.view for name, run in runs.items()}):
        name, config = step
        # Its page is also drawn before a search has any result.
        list(study.sections({**runs, name: Run(0, view_of(Search(config, DATA)))}))
        runs[name] = Run(len(runs) + 1, view_of(searched(config, answer)[0]))
        assert runs[name].view.state.phase == "done", runs[name].view.state.message
    return runs, {section.title: section for section in study.sections(runs)}
