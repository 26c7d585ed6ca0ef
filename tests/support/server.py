"""A real `archscout up`, and a client of its API. The benchmarks use these too."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from webapp.home import Home

ARCHSCOUT = str(Path(sys.executable).with_name("archscout"))


def wait_for(condition, seconds=120, pause=0.2):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, f"not so after {seconds} s"
        time.sleep(pause)
    return found


class Server:
    def __init__(self, home, command=(ARCHSCOUT,), **environment):
        self.home, self.command = Path(home), list(command)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ARCHSCOUT", "DJANGO"))}
        self.environment = {**inherited, "ARCHSCOUT_HOME": str(home), **environment}
        self.process = self.link = self.url = self._token = None

    def run(self, *arguments):
        return subprocess.run(
            [*self.command, *arguments], env=self.environment, capture_output=True, text=True, cwd="/"
        )

    def start(self, *options):
        command = [*self.command, "up", "--port", "0", *options]
        self.process = psutil.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True, cwd="/")
        found = next(filter(None, (re.search(r"(http://[^/]+)\S*", line) for line in self.process.stdout)), None)
        assert found, "archscout up ended without printing a link"
        self.link, self.url = found[0], found[1]
        return self

    def stop(self, how=signal.SIGTERM):
        """Gives the parts that outlived it."""
        if self.process.poll() is not None:
            return []
        parts = self.process.children(recursive=True)
        self.process.send_signal(how)
        self.process.wait(40)
        self.process.stdout.close()
        return [part for part in parts if is_alive(part)]

    def part(self, word):
        return part_of(self.process, word)

    def sql(self, query, *values):
        url = self.environment.get("DATABASE_URL") or Home(self.home.resolve()).database_url
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(query, values or None)
            return cursor.fetchall() if cursor.description else None

    def healthy(self):
        with suppress(OSError), urllib.request.urlopen(f"{self.url}/healthz", timeout=5):
            return True
        return False

    def fetch(self, path, body=None, method=None):
        self._token = self._token or self.run("token", "admin").stdout.strip()
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/{path}", content, headers, method=method)
        with urllib.request.urlopen(request) as response:
            return response.read()

    def api(self, path, body=None):
        return json.loads(self.fetch(path, body))

    def ended(self, search_id, seconds=240):
        wait_for(lambda: self.api(f"searches/{search_id}/")["status"] != "running", seconds, pause=0.5)
        return self.api(f"searches/{search_id}/")

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()


def part_of(launcher, word):
    """The living part whose log's name ends like this, if there is one."""
    logs = ((part, os.path.realpath(f"/proc/{part.pid}/fd/1")) for part in launcher.children())
    return next((part for part, log in logs if log.endswith(f"{word}.log")), None)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=program, args=quiet)
        yield browser
        browser.close()
