"""A Celery app whose trainings only sleep, and which never imports torch. All else in the worker is real."""

import os
import time

import django

from search_engine.training.spec import Pace
from tests.support.simulation import simulate
from webapp.celery import app  # noqa: F401

SECONDS = 10


def sleep_through(job, place):
    if job.kind == "pace":
        return Pace(epoch_s=SECONDS)
    began = time.time()
    time.sleep(SECONDS)
    with open(os.environ["TRAININGS_LOG"], "a") as log:  # noqa: PTH123
        print(began, time.time(), job.parent is None, file=log)
    return simulate(job).replace(epoch_s=SECONDS)


django.setup()
from webapp.jobs import worker  # noqa: E402

worker.run_job, worker.prepare_trainer = sleep_through, lambda: None
