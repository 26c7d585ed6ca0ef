"""The Celery app. A message carries only an id: Postgres holds everything else."""

import logging
import os

from celery import Celery
from django.db import transaction
from kombu.exceptions import OperationalError
from redis.exceptions import RedisError

log = logging.getLogger(__name__)
os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
app = Celery("archscout")
app.config_from_object("django.conf:settings", namespace="CELERY")

# Searches advance on a queue of their own, and short jobs never wait behind a training.
CONTROL, SHORT, TRAIN = "control", "short", "train"


def broker_problem() -> str:
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except (OperationalError, RedisError, KeyError, ValueError) as error:  # the last two for a malformed address
        return str(error) or type(error).__name__
    return ""


def send(task: str, row_id: int, queue: str) -> None:
    """Sent once the transaction has committed. A message that is lost is made up for by the sweeper."""

    def publish() -> None:
        try:
            app.send_task(task, [row_id], queue=queue)
        except (OperationalError, RedisError) as error:
            log.warning("The broker did not take a message: %s", error)

    transaction.on_commit(publish)
