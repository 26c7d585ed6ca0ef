"""The web server's settings."""

from threading import Thread
from typing import Any

from search_engine.machine import end_with_parent

wsgi_app = "webapp.wsgi"
worker_class = "gthread"
threads = 16
graceful_timeout = 1
control_socket_disable = True
limit_request_line = 8190  # the address of a view holds its lasso
loglevel = "warning"


def post_fork(server: Any, worker: Any) -> None:
    end_with_parent()


def post_worker_init(worker: Any) -> None:
    from webapp.launcher.warming import warm

    Thread(target=warm, daemon=True).start()
