"""Every kind of job and result, and the one place that runs them."""

import logging
from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field, TypeAdapter

from search_engine.agent.runtimes import UnusableModel
from search_engine.agent.timing import time_model
from search_engine.errors import InputError, JobError, Stopped
from search_engine.export.spec import Exported, ExportJob
from search_engine.latency.spec import Measured, MeasureFileJob, MeasureJob
from search_engine.schema import Spec
from search_engine.store import Store
from search_engine.training.spec import Pace, PaceJob, Trained, TrainJob
from search_engine.workplace import Workplace

log = logging.getLogger(__name__)
J = TypeVar("J")
R = TypeVar("R")


class Failed(Spec):
    kind: Literal["failed"] = "failed"
    reason: Annotated[str, AfterValidator(lambda text: text.replace("\0", "")[:2000])]


Job = Annotated[MeasureJob | MeasureFileJob | PaceJob | TrainJob | ExportJob, Field(discriminator="kind")]
Result = Annotated[Measured | Pace | Trained | Exported | Failed, Field(discriminator="kind")]
JOB: TypeAdapter[Job] = TypeAdapter(Job)
RESULT: TypeAdapter[Result] = TypeAdapter(Result)
TRAINER_KINDS = ("pace", "train")
# How often a job is tried when its process dies under it.
MAX_ATTEMPTS = 3
PROCESS_DIED = Failed(reason=f"Its process died {MAX_ATTEMPTS} times, perhaps for lack of memory.")


def model_to_time(job: MeasureJob | MeasureFileJob, store: Store) -> bytes:
    from search_engine.export.bundle import Bundle, is_bundle
    from search_engine.export.files import model_file

    if isinstance(job, MeasureFileJob):
        path = store.path(job.file)
        return Bundle(path).model() if is_bundle(path) else path.read_bytes()
    if job.target.runtime == "pytorch":
        return job.architecture.model_dump_json().encode()
    return model_file(job.architecture, target=job.target)


def run_job(job: Job, place: Workplace) -> Result:
    return guarded(_run, job, place)


def guarded(work: Callable[[J, Workplace], R], job: J, place: Workplace) -> R | Failed:
    """Raises only `Stopped`: any other error is the job's result."""
    try:
        return work(job, place)
    except Stopped:
        raise
    except (JobError, InputError, UnusableModel) as error:
        return Failed(reason=str(error))
    except Exception as error:
        log.exception("A job failed.")
        return Failed(reason=f"{type(error).__name__}: {error}")


def _run(job: Job, place: Workplace) -> Result:
    # Imported here, so that a process loads only the libraries that its kind of job needs.
    match job:
        case MeasureJob() | MeasureFileJob():
            return Measured(**time_model(model_to_time(job, place.store), job.target.plain(), job.thorough))
        case PaceJob():
            from search_engine.training.loop import measure_pace

            return measure_pace(job, place)
        case TrainJob():
            from search_engine.training.loop import train

            return train(job, place)
        case ExportJob():
            from search_engine.export.exporting import export

            return export(job, place)
