"""The agent: asks the server for a model, times it and posts the samples. It only calls out."""

from __future__ import annotations

import http.client
import json
import logging
import os
import platform
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Any

from search_engine.agent.runtimes import UnusableModel, installed_versions
from search_engine.agent.timing import time_model

log = logging.getLogger(__name__)
_TIMEOUT_S = 60
_LONGEST_PAUSE_S = 10.0


class Refused(Exception):
    """The server does not accept this agent's token."""


def describe_machine() -> dict[str, Any]:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line.split(":", 1)[1].strip() for line in lines if line.startswith("model name"))
    return {"processor": processor, "cores": os.cpu_count(), "runtimes": installed_versions()}


class Agent:
    def __init__(self, server: str, token: str) -> None:
        self._url, self._token = f"{server.rstrip('/')}/agent/", token
        self._machine = describe_machine()

    def _call(self, path: str, content: Any = None) -> bytes:
        body = None if content is None else json.dumps(content).encode()
        request = urllib.request.Request(self._url + path, body, {"Content-Type": "application/json"})
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
            return response.read()

    def work_once(self) -> None:
        """Wait a while for a job, and do it."""
        answer = self._call("claim/", self._machine)
        if not answer:
            return
        job = json.loads(answer)
        attempt = f"jobs/{job['id']}/{job['attempt']}/"
        try:
            result = time_model(self._call(attempt + "model/"), job["target"], job["thorough"])
        except UnusableModel as error:
            result = {"error": str(error)}
        self._call(attempt + "result/", result)

    def run(self) -> None:
        pause_s = 0.1
        while True:
            try:
                self.work_once()
                pause_s = 0.1
            except (OSError, http.client.HTTPException) as error:
                if isinstance(error, urllib.error.HTTPError) and error.code == 401:
                    raise Refused("The server does not accept this token.") from None
                log.warning("The server did not answer (%s); trying again.", error)
                time.sleep(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
