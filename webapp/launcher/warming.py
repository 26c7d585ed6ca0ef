"""What the web process does just after a start, so that no first request has to."""

import time
from contextlib import suppress
from importlib import import_module

from django.db import Error as DatabaseError
from django.db import connection

from webapp.searches import reading

_AFTER_S = 3  # the start itself needs the cores
_LARGE_TRIALS, _LATEST = 200, 4


def warm() -> None:
    time.sleep(_AFTER_S)
    with suppress(DatabaseError):
        for search in reading.searches().filter(trials_done__gte=_LARGE_TRIALS)[:_LATEST]:
            reading.view_of(search)
    connection.close()
    import_module("search_engine.backends.onnx_model")
