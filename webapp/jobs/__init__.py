"""The job table, and the Celery workers that run it."""
