"""What is measured, and what a measurement says."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from search_engine.agent.timing import MAX_SAMPLES
from search_engine.architecture.spec import Architecture
from search_engine.schema import Spec

Runtime = Literal["onnxruntime", "litert"]
Precision = Literal["fp32", "fp16", "int8"]
# Each runtime has one file format, named by its suffix.
RUNTIME_OF: dict[str, Runtime] = {"onnx": "onnxruntime", "tflite": "litert"}
_RUNTIME_TITLES = {"onnxruntime": "ONNX Runtime", "litert": "LiteRT"}


class Target(Spec):
    """How a model is run. With a host and its runtime's version, this is what a latency belongs to."""

    runtime: Runtime = "onnxruntime"
    threads: int = Field(default=1, ge=1, le=256)
    batch: int = Field(default=1, ge=1, le=1024)
    precision: Precision = "fp32"

    @property
    def format(self) -> str:
        return next(suffix for suffix, runtime in RUNTIME_OF.items() if runtime == self.runtime)

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' if self.threads > 1 else ''}"
        return f"{_RUNTIME_TITLES[self.runtime]}, {self.precision}, {threads}, batch {self.batch}"


class MeasureJob(Spec):
    """A thorough measurement samples for longer, and is never answered from an earlier one."""

    kind: Literal["measure"] = "measure"
    architecture: Architecture
    target: Target
    thorough: bool = False


class Measured(Spec):
    kind: Literal["measure"] = "measure"
    samples_ms: tuple[Annotated[float, Field(gt=0)], ...] = Field(min_length=1, max_length=MAX_SAMPLES)
    runtime_version: str = Field(max_length=40, pattern=r"^[\w.+-]+$")

    @property
    def latency_ms(self) -> float:
        return round(float(np.median(self.samples_ms)), 6)

    @property
    def p95_ms(self) -> float:
        return round(float(np.percentile(self.samples_ms, 95)), 6)
