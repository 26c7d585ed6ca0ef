"""Trainings a minute through the web app and through the command line: python -m benchmarks.web_throughput

Both run one search on the sample. With the strategy `random` they also train the same networks.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

from tests.support.server import Server, wait_for


def per_minute(trials_csv: str) -> float:
    """From the end of the first trial to the end of the last."""
    ends = sorted(float(row["finished_s"]) for row in csv.DictReader(trials_csv.splitlines()) if row["finished_s"])
    return 60 * (len(ends) - 1) / (ends[-1] - ends[0])


def compare(folder: Path, settings: dict) -> None:
    settings |= {"reward": {"target": 1000}, "finalists": 1, "final_epochs": settings["trial_epochs"]}
    (folder / "search.json").write_text(json.dumps(settings))
    server = Server(folder / "home")
    server.run("search", folder / "search.json", "--out", folder / "out").check_returncode()
    command_line = per_minute((folder / "out" / "trials.csv").read_text())
    with server:
        wait_for(lambda: server.api("datasets/1/")["status"] == "ready")
        server.ended(server.api("searches/", settings)["id"], 3600)
        web = per_minute(server.fetch("searches/1/csv/").decode("utf-8-sig"))
    print(f"trainings a minute: {command_line:.1f} on the command line, {web:.1f} in the web app")
    print(f"the web app completes {web / command_line:.0%} as many")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--trial-epochs", type=float, default=0.5)
    parser.add_argument("--strategy", default="random")
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), vars(parser.parse_args()))
