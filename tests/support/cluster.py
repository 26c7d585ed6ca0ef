"""A server, two workers and an agent. Each of the last three is a machine of its own: a network namespace in which
the others' folders are hidden."""

import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests.support.server import ARCHSCOUT, Server
from tests.support.services import Services

DISK_MB = 32


def ip(words):
    subprocess.run(["ip", *words.split()], check=True, capture_output=True)


def why_no_namespaces():
    if os.geteuid() != 0 or not shutil.which("ip"):
        return "network namespaces need root and iproute2"
    trial = ["unshare", "--net", "--mount", "ip", "link", "add", "one", "type", "veth", "peer", "name", "other"]
    return subprocess.run(trial, capture_output=True, text=True).stderr.strip()


class Machine:
    """Its whole disk is a small, empty one, mounted over the folder in which the server and the services live."""

    def __init__(self, name, folder, command, environment):
        self.name, self.folder, self.environment = name, folder, environment
        own_disk = f'mount -t tmpfs -o size={DISK_MB}m disk "$0" && exec "$@"'
        self.command = ["ip", "netns", "exec", name, "sh", "-c", own_disk, str(folder), *command]
        self.process = None

    def start(self):
        environment = self.environment | {"ARCHSCOUT_HOME": str(self.folder / "home"), "TMPDIR": str(self.folder)}
        self.process = psutil.Popen(self.command, env=environment, stdout=subprocess.PIPE, text=True, cwd="/")
        return self

    def wait_to_join(self):
        self.joined_as = re.match(r"Joined as (\S+),", self.process.stdout.readline())[1]

    @property
    def disk(self):
        return Path(f"/proc/{self.process.pid}/root{self.folder}")

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        self.process.communicate()


class Cluster:
    def __init__(self, folder, programs, weed):
        self.folder, self._programs, self._weed, self._exits = folder, programs, weed, ExitStack()
        # From the range that is set aside for tests of networks.
        self._name, self._net = f"as{secrets.token_hex(3)}", f"198.{18 + secrets.randbelow(2)}.{secrets.randbelow(256)}"
        self._machines = 0

    def _machine(self, command, environment):
        self._machines += 1
        name = f"{self._name}-{self._machines}"
        ip(f"netns add {name}")
        self._exits.callback(ip, f"netns delete {name}")
        ip(f"link add {name} type veth peer name cable netns {name}")
        ip(f"link set {name} master {self._name} up")
        ip(f"-n {name} address add {self._net}.{self._machines + 1}/24 dev cable")
        ip(f"-n {name} link set cable up")
        machine = Machine(name, self.folder, command, environment).start()
        self._exits.callback(machine.stop)
        return machine

    def _start(self):
        ip(f"link add {self._name} address 02:00:00:00:00:01 type bridge")
        self._exits.callback(ip, f"link delete {self._name}")
        ip(f"address add {self._net}.1/24 dev {self._name}")
        ip(f"link set {self._name} up")
        self.services = services = self._exits.enter_context(Services(self.folder / "services", f"{self._net}.1"))
        services.start_broker(self._programs)
        services.start_postgres(self._programs)
        services.start_storage(self._weed)
        self.server = Server(self.folder / "server", ARCHSCOUT_TRAINERS="0", **services.environment)
        self._exits.callback(self.server.stop)
        self.server.start("--host", services.address)
        joining = self.server.environment | {"ARCHSCOUT_TRAINERS": "1"}
        self.workers = [self._machine([ARCHSCOUT, "worker"], joining) for _ in range(2)]
        attached = self.server.api("hosts/", {"name": "Far away"})
        self.host = attached["host"]
        agent = [sys.executable, "-m", "search_engine.agent", self.server.url]
        self.agent = self._machine(agent, {"PATH": os.environ["PATH"], "ARCHSCOUT_TOKEN": attached["token"]})
        for worker in self.workers:
            worker.wait_to_join()

    @contextmanager
    def running(self):
        with self._exits:
            self._start()
            yield self
