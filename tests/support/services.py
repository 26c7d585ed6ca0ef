"""A Postgres, a broker and an S3 server on TCP, as a team with several machines would have them."""

import asyncio
import os
import shutil
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch
from urllib.request import urlopen

from webapp.home import DATABASE_NAME, DATABASE_USER, POSTGRES_PORT, Home
from webapp.launcher.binaries import install_packages
from webapp.launcher.services import start_postgres
from webapp.launcher.supervisor import Part, Supervisor


def install_weed(folder):
    asyncio.run(install_packages(["seaweedfs 4.18.*"], folder / "seaweedfs"))
    return folder / "seaweedfs" / "bin" / "weed"


def free_ports(address, count):
    with ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server((address, 0))).getsockname()[1] for _ in range(count)]


class Services(Supervisor):
    """`environment` gathers the settings that name them."""

    def __init__(self, folder, address="127.0.0.1"):
        self.home, self.address, self.environment = Home(folder), address, {}
        self._ports = ()
        super().__init__(self.home)

    def process(self, name):
        return self._running[name].process

    def start_postgres(self, programs):
        """On Postgres's usual port, so the address must be the caller's own."""
        (rules := self.home.folder("run") / "pg_hba.conf").write_text("local all all trust\nhost all all samenet trust")
        with patch.dict(os.environ, ARCHSCOUT_BINARIES=str(programs)):
            start_postgres(self.home, self, "-h", self.address, "-c", f"hba_file={rules}")
        url = f"postgresql://{DATABASE_USER}@{self.address}:{POSTGRES_PORT}/{DATABASE_NAME}"
        self.environment["DATABASE_URL"] = url

    def start_broker(self, programs):
        (port,) = free_ports(self.address, 1)
        options = ["--bind", self.address, "--port", str(port), "--requirepass", "test", "--save", ""]
        self.start(Part("valkey", [str(programs / "valkey-server"), *options], {"LC_ALL": "C"}))
        self.environment["BROKER_URL"] = f"redis://:test@{self.address}:{port}"

    def start_storage(self, weed):
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(self.address, len(names)), strict=True))
        options = [
            *(f"-{name}={port}" for name, port in ports.items()),
            *(f"-ip={self.address}", f"-dir={self.home.folder('storage')}", "-s3", "-s3.port.iceberg=0"),
            *("-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=100", "-volume.max=30"),
        ]
        self._ports = ports.values()
        keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}
        endpoint = f"http://{self.address}:{ports['s3.port']}"
        self.start(Part("storage", [str(weed), "server", *options], keys, stop_signal=signal.SIGKILL))
        self.environment |= keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
        self.environment["STORAGE_URL"] = "s3://archscout/team"
        client = boto3.client(
            "s3",
            endpoint_url=endpoint,
            config=Config(retries={"total_max_attempts": 1}),
            **{name.lower(): value for name, value in keys.items()},
        )

        def takes_files():
            with suppress(BotoCoreError, ClientError):
                client.create_bucket(Bucket="archscout")
            with suppress(BotoCoreError, ClientError, OSError):
                client.head_bucket(Bucket="archscout")
                # Left to itself, it makes the bucket's first volume only after 15 seconds.
                return urlopen(f"http://{self.address}:{ports['master.port']}/vol/grow?collection=archscout&count=2")

        self.wait_until(["storage"], takes_files)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.home.sockets, ignore_errors=True)
        for left in (path for port in self._ports for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock")):
            left.unlink()
