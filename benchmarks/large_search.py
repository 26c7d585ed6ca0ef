"""Pages and API lists of a search with 10,000 made-up trials: python -m benchmarks.large_search"""

import os
import tempfile
import time
from contextlib import ExitStack

import numpy as np

from search_engine.search.config import SearchConfig
from search_engine.search.machine import Search as Engine
from tests.support.server import Server, chromium
from tests.support.simulation import DATA, simulate

TRIALS, REQUESTS = 10_000, 40
PATHS = (
    *("/", "/searches/1/", "/searches/1/trials/?sort=macs&page=7", "/searches/1/trials/?alpha=-0.5&text=conv"),
    *("/searches/1/figures/?since=1", "/searches/1/figures/", "/searches/1/insights/", "/searches/1/models/77/"),
    *("/api/searches/", "/api/searches/1/trials/?page=50", "/api/searches/1/models/"),
)


def fill() -> None:
    from webapp.accounts.models import User
    from webapp.datasets.models import Dataset
    from webapp.hosts.models import Host
    from webapp.searches import executor
    from webapp.searches.models import Search

    engine, rng = Engine(SearchConfig(trials=TRIALS, strategy="random"), DATA), np.random.default_rng(0)
    counts = [len(decision.options) for decision in engine.setup.space.decisions]
    for number in range(1, TRIALS + 1):
        choices = tuple(rng.integers(counts).tolist())
        new = engine.candidates.add(choices, engine.setup.architecture(choices))
        measured, trial = simulate(engine.setup.measurement(new)), simulate(engine.setup.training(new, 3))
        results = {"measured": measured, "latency_ms": measured.latency_ms, "trial": trial}
        engine.candidates.update(new, trial_number=number, finished_s=10.0 * number, **results)
    engine.state.phase, engine.state.target, engine.state.trial_epochs = "done", 2.0, 3
    owners = {"owner": User.first_administrator(), "host": Host.local()}
    dataset, settings = Dataset.objects.create(name="Made up", imported=DATA.plain()), engine.config.plain()
    search = Search.objects.create(
        name="Large", dataset=dataset, asked=settings, settings=settings, status="stopped", **owners
    )
    executor._commit(search, engine)


def main() -> None:
    from webapp.launcher.schema import setup_django

    with tempfile.TemporaryDirectory() as home, Server(home) as server, ExitStack() as stack:
        os.environ["ARCHSCOUT_HOME"] = home
        setup_django()
        fill()  # before the browser starts, as Django refuses queries under Playwright's event loop
        server.stop()
        server.start()  # the first requests are those after a start
        page = stack.enter_context(chromium()).new_page(base_url=server.url)
        page.goto(server.link)
        for path in PATHS:
            seconds = []
            for _ in range(REQUESTS):
                started = time.perf_counter()
                response = page.request.get(path)
                seconds.append(time.perf_counter() - started)
            first, p95, size = 1000 * seconds[0], 1000 * np.percentile(seconds, 95), len(response.body()) / 1000
            print(
                f"{path}: {response.status}, first {first:.0f} ms, 95th percentile {p95:.0f} ms, {size:.0f} kB",
                flush=True,
            )
        started = time.perf_counter()
        page.goto("/searches/1/")
        page.wait_for_function("document.querySelector('[data-figure=pareto]').listening", polling=20)
        print(f"the plot is drawn and listening after {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
