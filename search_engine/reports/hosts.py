"""One search's networks as several hosts time them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from search_engine.reports.view import SearchView
from search_engine.schema import Spec

_LEAST_NETWORKS = 3


class Agreement(Spec):
    """How alike two costs rank the `networks` that have both: 1 is the same order. None where nothing can be said."""

    first: str
    second: str
    networks: int
    spearman: float | None = None
    kendall: float | None = None


def retimed(view: SearchView, title: str, latencies_ms: dict[int, float]) -> SearchView:
    """The networks that have been timed there, with those latencies."""
    timed = (row for row in view.rows if row.number in latencies_ms)
    rows = [row.model_copy(update={"latency_ms": latencies_ms[row.number], "p95_ms": None}) for row in timed]
    return replace(view, rows=rows, timed_on=title)


def _agreement(first: tuple[str, dict[int, float]], second: tuple[str, dict[int, float]]) -> Agreement:
    from scipy.stats import kendalltau, spearmanr  # slow to import

    shared = first[1].keys() & second[1].keys()
    pair = [[costs[number] for number in shared] for _, costs in (first, second)]
    known = Agreement(first=first[0], second=second[0], networks=len(shared))
    if len(shared) < _LEAST_NETWORKS or any(len(set(costs)) == 1 for costs in pair):
        return known
    return known.replace(spearman=round(spearmanr(*pair).statistic, 4), kendall=round(kendalltau(*pair).statistic, 4))


def agreements(views: Sequence[tuple[str, SearchView]]) -> list[Agreement]:
    """Between each two hosts, and then of each with MACs. The first view is the search's own."""
    hosts = [(title, {row.number: row.latency_ms for row in view.trained if row.latency_ms}) for title, view in views]
    macs = "MACs", {row.number: float(row.macs) for row in views[0][1].trained}
    return [_agreement(*pair) for pair in [*combinations(hosts, 2), *((host, macs) for host in hosts)]]
