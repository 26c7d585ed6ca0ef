"""The agent as one file, and the line that fetches and starts it."""

import io
import shlex
import shutil
import tempfile
import zipapp
from functools import cache
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest

from search_engine import agent

FILE_NAME = "archscout-agent.pyz"


@cache
def agent_file() -> bytes:
    content = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "search_engine")
        shutil.copytree(Path(agent.__file__).parent, package / "agent", ignore=shutil.ignore_patterns("__pycache__"))
        (package / "__init__.py").touch()
        zipapp.create_archive(folder, content, main="search_engine.agent.command:main", compressed=True)
    return content.getvalue()


def server_url(request: HttpRequest) -> str:
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


def line_to_paste(request: HttpRequest, token: str) -> str:
    server = server_url(request)
    source = shlex.quote(f"{server}/agent/{FILE_NAME}")
    return f"curl -fsSO {source} && ARCHSCOUT_TOKEN={token} python3 {FILE_NAME} {shlex.quote(server)}"
