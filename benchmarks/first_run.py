"""The default search on the sample, in a browser, on an existing home: python -m benchmarks.first_run

Give an empty folder to keep the home there.
"""

import sys
import tempfile
import time
from contextlib import suppress

import psutil

from tests.support.server import Server, chromium


def memory_gb(server: Server) -> tuple[float, float]:
    """Of every part together: with shared pages counted once, and as the plain sum of resident sizes."""
    shared = resident = 0
    for process in (server.process, *server.process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_full_info()
            shared, resident = shared + memory.pss, resident + memory.rss
    return shared / 1e9, resident / 1e9


def main(home: str) -> None:
    with chromium() as browser:
        started = time.monotonic()
        with Server(home):
            print(f"up on an empty home: {time.monotonic() - started:.1f} s")
        page, started = browser.new_page(), time.monotonic()
        with Server(home) as server:
            page.goto(server.link)
            print(f"up to a page: {time.monotonic() - started:.1f} s")
            started = time.monotonic()
            page.get_by_role("button", name="Start").click()
            page.wait_for_selector("[data-figure=pareto] .point", timeout=120_000)
            print(f"Start to the first point: {time.monotonic() - started:.1f} s")
            peak = (0.0, 0.0)
            while page.locator("#progress").count():
                peak = max(peak, memory_gb(server))
                page.wait_for_timeout(2000)
            print(f"Start to done: {time.monotonic() - started:.0f} s")
            print("peak memory: {:.2f} GB proportional, {:.2f} GB as summed resident sizes".format(*peak))
            print(server.api("searches/1/")["trials_done"], "trials.", page.locator(".notice p").inner_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if sys.argv[1:] else folder)
