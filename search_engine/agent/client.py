"""The agent: asks the server for a model, times it and posts the samples. It only calls out."""

from __future__ import annotations

import http.client
import json
import logging
import math
import secrets
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from search_engine.agent.timer import Timer

log = logging.getLogger(__name__)
_TIMEOUT_S = 60
_LONGEST_PAUSE_S = 10.0
_REFERENCE_EVERY_S = 600
_UNREACHABLE = (OSError, http.client.HTTPException)


class Refused(Exception):
    """This agent cannot go on, and trying again would not help."""


def _status(error: Exception) -> int | None:
    return error.code if isinstance(error, urllib.error.HTTPError) else None


class Agent:
    def __init__(self, server: str, token: str, timer: Timer) -> None:
        if urllib.parse.urlsplit(server).scheme not in ("http", "https"):
            raise Refused(f"{server} is not a server's address, which begins with http:// or https://.")
        if not (token := token.strip()).isascii() or not token.isprintable() or not token:
            raise Refused("Set ARCHSCOUT_TOKEN to the token that the server's Hosts page gives.")
        self._url, self._token, self._timer = f"{server.rstrip('/')}/agent/", token, timer
        self._id, self._attached, self._reference_at = secrets.token_hex(8), False, -math.inf
        self._machine = timer.describe()
        if "error" in self._machine:
            raise Refused(f"The agent needs NumPy and a runtime that loads. {self._machine['error']}")
        if not self._machine["runtimes"]:
            raise Refused("No runtime is installed here. Install onnxruntime or ai-edge-litert with pip.")

    def _call(self, path: str, sent: Any = None) -> bytes:
        body = None if sent is None else json.dumps(sent).encode()
        request = urllib.request.Request(self._url + path, body, {"Content-Type": "application/json"})
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
            content, pause = response.read(), response.headers.get("Retry-After", "")
        time.sleep(min(int(pause), _LONGEST_PAUSE_S) if pause.isdecimal() else 0)
        return content

    def _is_wanted(self, attempt: str) -> bool:
        try:
            self._call(attempt + "alive/", {})
        except _UNREACHABLE as error:
            return _status(error) not in (401, 404)
        return True

    def _time_reference(self) -> None:
        job = json.loads(self._call("reference/"))
        result = self._timer.measure(self._call("reference/model/"), job)
        self._reference_at = time.monotonic()
        if "error" in result:
            log.warning("The reference model could not be timed. %s", result["error"])
        else:
            self._call("reference/result/", result)

    def work_once(self) -> None:
        """Wait a while for a job, and do it."""
        answer = self._call(f"claim/?agent={self._id}" + "&new=1" * (not self._attached), self._machine)
        if not self._attached:
            log.info("Attached, with %s.", ", ".join(map(" ".join, self._machine["runtimes"].items())))
            self._attached = True
        if not answer:
            if time.monotonic() - self._reference_at > _REFERENCE_EVERY_S:
                self._time_reference()
            return
        job = json.loads(answer)
        attempt = f"jobs/{job['id']}/{job['attempt']}/"
        try:
            result = self._timer.measure(self._call(attempt + "model/"), job, lambda: self._is_wanted(attempt))
            self._call(attempt + "result/", result)
        except urllib.error.HTTPError as error:
            if error.code != 404:  # which says that the job has ended without this agent
                raise

    def run(self) -> None:
        pause_s = 0.1
        while True:
            try:
                self.work_once()
                pause_s = 0.1
            except (*_UNREACHABLE, json.JSONDecodeError) as error:
                if _status(error) == 401:
                    raise Refused("The server does not accept this token.") from None
                if _status(error) == 409:
                    raise Refused("Another agent has started with this token. Each machine needs its own.") from None
                log.warning("The server did not answer (%s); trying again.", error)
                time.sleep(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
