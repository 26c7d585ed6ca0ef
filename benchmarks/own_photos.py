"""A search on a user's photos, from the command line: python -m benchmarks.own_photos DATA

benchmarks/by_hand.py runs the route that it is compared with.
"""

import argparse
import csv
import json
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.server import ARCHSCOUT


def run(data: Path, target_ms: float, minutes: float, seed: int, out: Path) -> None:
    options = {"data": data, "target-ms": target_ms, "minutes": minutes, "seed": seed, "out": out}
    command = [ARCHSCOUT, "search", *(f"--{name}={value}" for name, value in options.items())]
    started, first = time.monotonic(), ""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as search:
        while search.poll() is None:
            if not first and (out / "best/model.json").exists():
                accuracy = json.loads((out / "best/model.json").read_text())["test_accuracy"]
                first = f"first model after {time.monotonic() - started:.0f} s, at {accuracy:.1%}"
            time.sleep(0.2)
    print(f"seed {seed}: exit status {search.returncode} after {time.monotonic() - started:.0f} s; {first}")
    trials = list(csv.DictReader((out / "trials.csv").read_text().splitlines()))
    print(f"  {len(trials)} trials of {trials[0]['epochs']} epochs. The finalists:")
    for row in sorted((row for row in trials if row["final_epochs"]), key=lambda row: float(row["latency_ms"])):
        scores = f"validation {float(row['final_val_accuracy']):.1%}, test {float(row['final_test_accuracy']):.1%}"
        mark = ", recommended" * int(row["recommended"])
        print(f"  {float(row['latency_ms']):.2f} ms, {scores}: {row['name']}, {row['final_epochs']} epochs{mark}")
    subprocess.run([ARCHSCOUT, "measure", out / "best"], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--target-ms", type=float, default=2)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the searches")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as folder:
            out = (arguments.keep or Path(folder)) / f"seed-{seed}"
            run(arguments.data, arguments.target_ms, arguments.minutes, seed, out)
