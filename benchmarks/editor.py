"""From an edit in the browser to the redrawn preview: python -m benchmarks.editor"""

import os
import tempfile
import time

import numpy as np

from tests.support.server import Server, chromium

EDITS = 20
# Only the cost of fitting and predicting matters here, so the stored latencies are made up.
STORE_MEASUREMENTS = """
import numpy as np
from search_engine.latency.spec import Measured, MeasureJob, Target
from search_engine.spaces.builtin import builtin_space
from webapp.hosts.models import Host
from webapp.networks.reuse import remember

space, rng = builtin_space("small", (32, 32)), np.random.default_rng(0)
for _ in range(200):
    choices = tuple(rng.integers([len(decision.options) for decision in space.decisions]))
    job = MeasureJob(architecture=space.architecture(choices, 3, 10), target=Target())
    remember(job, Measured(samples_ms=rng.uniform(1, 2, 100).tolist(), runtime_version="1"), Host.local())
"""
# Each edit comes as soon as the last has been drawn, and so waits behind that one's next round, as typing does.
TIME_EDITS = """async (edits) => {
  const [input, panel] = [document.getElementById("space.resolutions"), document.querySelector("[data-panel=diagram]")];
  const times = [];
  for (let side = 33; side < 33 + edits; side++) {
    const started = performance.now();
    input.value = `${side}, 24`;
    input.dispatchEvent(new Event("input"));
    do await new Promise(requestAnimationFrame);
    while (!panel.querySelector(".shape").textContent.startsWith(`${side}×`));
    times.push(performance.now() - started);
  }
  return times;
}"""


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Server(home, ARCHSCOUT_TRAINERS="1") as server, chromium() as browser:
        server.run("manage", "shell", "-c", STORE_MEASUREMENTS).check_returncode()
        page, web = browser.new_page(), server.part("web").children()[0]
        page.goto(server.link)
        for name in ("tiny", "small", "mnasnet", "pretrained"):
            opened = time.perf_counter()
            page.goto(f"{server.url}/spaces/built-in/{name}/")
            page.get_by_text("predicted", exact=True).wait_for()
            opening_s = time.perf_counter() - opened
            page.wait_for_selector("#preview[aria-busy=false]")
            before = sum(web.cpu_times()[:2])
            times_ms = page.evaluate(TIME_EDITS, EDITS)
            cpu_ms = 1000 * (sum(web.cpu_times()[:2]) - before) / EDITS
            median, p95 = np.percentile(times_ms, [50, 95])
            print(
                f"{name}: median {median:.0f} ms, 95th percentile {p95:.0f} ms, server CPU {cpu_ms:.0f} ms an edit;"
                f" opens in {opening_s:.1f} s; load {os.getloadavg()[0]:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
