"""The papers' studies on the sample, on a real server: python -m benchmarks.methods MINUTES [STUDY...]

Each study gets lengths that take about MINUTES of one core, and each of LLR-NAS's three searches MINUTES by the clock.
Set ARCHSCOUT_HOME to keep the results.
"""

import os
import sys
import tempfile
import time
from typing import Any

from search_engine.architecture.presets import PRESETS
from search_engine.backends.timm_weights import pretrained_weights
from search_engine.studies import STUDIES
from search_engine.studies.rank import intrinsic_rank
from search_engine.studies.sections import Section
from tests.support.server import Server, wait_for


def settings(study: str, minutes: float) -> dict[str, Any]:
    own: dict[str, dict[str, Any]] = {
        "scaling": {"epochs": minutes / 2, "inherit": True, "target_ms": 0.2},
        "multipliers": {"epochs": minutes / 2},
        "llr": {"minutes": minutes, "against": ["auto", "random"]},
        "blocks": {"widths": [32, 128], "batches": [1, 16]},
    }
    return own.get(study, {"trials": 32, "epochs": minutes / 8, "final_epochs": minutes})


def run(server: Server, study: str, minutes: float) -> None:
    began, given = time.monotonic(), settings(study, minutes)
    path = f"studies/{server.api('studies/', {'settings': {'study': study, **given}})['id']}/"
    wait_for(lambda: server.api(path)["status"] != "running", seconds=3600 * minutes, pause=3)
    ended = server.api(path)
    print(f"# {study}: {ended['status']} after {time.monotonic() - began:.0f} s, with {given}. {ended['message']}\n")
    for section in server.api(f"{path}results/")["sections"]:
        print(Section.parse(section).markdown(), end="\n\n", flush=True)


def rank_of_resnet() -> None:
    """On ImageNet's weights, since a short training says little of a kernel's rank."""
    print(intrinsic_rank(PRESETS["resnet-18"], pretrained_weights("resnet-18")).markdown())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Server(os.environ.get("ARCHSCOUT_HOME", home)) as server:
        print(f"Watch at {server.link}", file=sys.stderr)
        for study in sys.argv[2:] or STUDIES:
            run(server, study, float(sys.argv[1]))
    if not sys.argv[2:]:
        rank_of_resnet()
