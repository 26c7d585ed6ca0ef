"""Makes a release's archive for test_stored_home.py: python tests/stored/make.py OUT.tar.xz

Run it with that release's checkout as PYTHONPATH, and Postgres's programs in ARCHSCOUT_BINARIES.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.images import write_class_folders
from tests.support.server import ARCHSCOUT, Server, wait_for
from webapp.home import Home

STAGE = {"stride": 2, "blocks": ["conv", "separable"], "kernels": [3, 5], "widths": [8, 16]}
SPACE = {"name": "mine", "resolutions": [[16, 16]], "stem": {"width": 8}, "stages": [STAGE] * 2, "head": {"width": 16}}
SETTINGS = {"space": SPACE, "reward": {"target": 5}, "trials": 3, "finalists": 1, "trial_epochs": 2, "final_epochs": 4}


def store_searches(server, images):
    dataset = server.api("datasets/", {"path": str(images)})["id"]
    server.api("spaces/", {"space": SPACE})
    done = server.ended(server.api("searches/", {"dataset": dataset, **SETTINGS})["id"])
    model = f"searches/1/models/{done['recommended']['number']}/"
    server.api(f"{model}train/", {"epochs": 1})
    wait_for(lambda: server.api(model)["trainings"][0]["status"] == "done")
    server.api("searches/", {"dataset": dataset, **SETTINGS, "seed": 1, "trials": 4, "trial_epochs": 8})
    wait_for(lambda: server.api("searches/2/")["trials_done"], pause=0.05)
    assert server.api("searches/2/stop/", {})["trials_done"] < 4
    answers = ["searches/1/trials/", model, f"{model}confusion/", f"datasets/{dataset}/", "spaces/1/"]
    return {
        "token": server._token,
        "model": model,
        "answers": {path: server.api(path) for path in answers},
        "files": {
            model + end: hashlib.sha256(server.fetch(model + end)).hexdigest() for end in ("bundle/", "weights/")
        },
    }


def interrupt_a_command(out):
    (out / "search.json").write_text(json.dumps({**SETTINGS, "trials": 4, "trial_epochs": 8}))
    command = subprocess.Popen([ARCHSCOUT, "search", "search.json", "--data", "shapes", "--out", "folder"], cwd=out)
    wait_for(lambda: len(list(out.glob("folder/work/jobs/*/1/weights.safetensors"))) > 1, pause=0.05)
    command.kill()
    assert command.wait() and json.loads((out / "folder/work/search.json").read_text())["state"]["phase"] != "done"


with tempfile.TemporaryDirectory() as scratch:
    out, programs = Path(scratch, "out"), os.environ["ARCHSCOUT_BINARIES"]
    images = write_class_folders(out / "shapes", per_class=16)
    with Server(Path(scratch, "home"), ARCHSCOUT_BINARIES=programs, ARCHSCOUT_TRAINERS="1") as server:
        (out / "expected.json").write_text(json.dumps(store_searches(server, images)))
        # The sample is large, and a server reads it again by itself.
        drop = "d = Dataset.objects.get(is_sample=True); print(d.info.folder); d.delete()"
        sample = server.run("manage", "shell", "-v", "0", "-c", drop).stdout.strip()
        dump = [f"{programs}/pg_dump", "--no-owner", "--file", out / "database.sql", Home(server.home).database_url]
        subprocess.run(dump, check=True)
    shutil.rmtree(server.home / "files" / sample)
    shutil.copytree(server.home / "files", out / "files")
    interrupt_a_command(out)
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        archive.add(out, ".")
