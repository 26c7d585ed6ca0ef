"""What is measured, and what a measurement says."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from search_engine.agent.timing import MAX_SAMPLES
from search_engine.architecture.spec import Architecture
from search_engine.schema import Spec

# Those that run a model file.
Runtime = Literal["onnxruntime", "litert"]
Provider = Literal["cpu", "cuda", "tensorrt", "coreml", "openvino"]
Precision = Literal["fp32", "fp16", "int8"]
# Each has one file format, named by its suffix.
RUNTIME_OF: dict[str, Runtime] = {"onnx": "onnxruntime", "tflite": "litert"}
RUNTIME_TITLES = {"onnxruntime": "ONNX Runtime", "litert": "LiteRT", "pytorch": "PyTorch"}
PROVIDER_TITLES = {"cpu": "CPU", "cuda": "CUDA", "tensorrt": "TensorRT", "coreml": "Core ML", "openvino": "OpenVINO"}
_PROVIDERS_OF = {"onnxruntime": tuple(PROVIDER_TITLES), "litert": ("cpu",), "pytorch": ("cpu", "cuda")}


class Target(Spec):
    """How a model is run. With a host and its runtime's version, this is what a latency belongs to."""

    runtime: Literal[Runtime, "pytorch"] = "onnxruntime"
    provider: Provider = "cpu"
    threads: int = Field(default=1, ge=1, le=256)
    batch: int = Field(default=1, ge=1, le=1024)
    precision: Precision = "fp32"

    @field_validator("provider")
    @classmethod
    def _is_the_runtimes(cls, provider: Provider, info: ValidationInfo) -> Provider:
        runtime = info.data.get("runtime", "onnxruntime")
        if provider not in _PROVIDERS_OF[runtime]:
            raise ValueError(f"{RUNTIME_TITLES[runtime]} is timed only on {' or '.join(_PROVIDERS_OF[runtime])}")
        return provider

    @field_validator("precision")
    @classmethod
    def _can_be_run(cls, precision: Precision, info: ValidationInfo) -> Precision:
        if precision == "int8" and info.data.get("runtime") == "pytorch":
            raise ValueError("PyTorch is timed only in fp32 or fp16")
        return precision

    @property
    def format(self) -> str:
        """Of the file to ship."""
        return "tflite" if self.runtime == "litert" else "onnx"

    @property
    def on_cpu(self) -> Self:
        """The same file as any machine can run it."""
        return self.replace(runtime=RUNTIME_OF[self.format], provider="cpu")

    def __str__(self) -> str:
        where = f" on {PROVIDER_TITLES[self.provider]}" * (self.provider != "cpu")
        threads = f"{self.threads} thread{'s' if self.threads > 1 else ''}"
        return f"{RUNTIME_TITLES[self.runtime]}{where}, {self.precision}, {threads}, batch {self.batch}"


class MeasureJob(Spec):
    """A thorough measurement samples for longer, and is never answered from an earlier one."""

    kind: Literal["measure"] = "measure"
    architecture: Architecture
    target: Target
    thorough: bool = False
    memory: bool = False


class MeasureFileJob(Spec):
    """Times a stored file as it is: a model, or the model of a bundle."""

    kind: Literal["measure-file"] = "measure-file"
    file: str
    target: Target
    thorough: bool = True
    memory: bool = False


class Conditions(Spec):
    """`disturbed` says that repeating gave no calm pass. `spread` is how far above the latency the last runs lay.

    `probe_ms` is the core's time for a fixed sum, and `slowdown` that over its usual one.
    Trainers were held for `held_s`.
    """

    passes: int = Field(ge=1, le=100)
    disturbed: bool
    spread: float
    probe_ms: float | None = Field(default=None, gt=0)
    slowdown: float = Field(gt=0)
    held_s: float = Field(ge=0)
    load: float
    temperature_c: float | None


_Time = Annotated[float, Field(gt=0, le=1e9)]


class Measured(Spec):
    """`latency_ms` is the median of the fastest stretch of runs; where none is given, that of all the samples."""

    kind: Literal["measure"] = "measure"
    samples_ms: tuple[_Time, ...] = Field(min_length=1, max_length=MAX_SAMPLES)
    latency_ms: float = Field(default=0, ge=0, le=1e9, validate_default=True)
    runtime_version: str = Field(max_length=40, pattern=r"^[\w.+-]+$")
    conditions: Conditions | None = None
    peak_memory_mb: float | None = Field(default=None, ge=0)

    @field_validator("latency_ms")
    @classmethod
    def _or_the_median(cls, latency_ms: float, info: ValidationInfo) -> float:
        return latency_ms or _percentile(info.data.get("samples_ms", [0]), 50)

    @property
    def median_ms(self) -> float:
        return _percentile(self.samples_ms, 50)

    @property
    def p95_ms(self) -> float:
        return max(self.latency_ms, _percentile(self.samples_ms, 95))


def _percentile(samples_ms: Sequence[float], percent: float) -> float:
    return round(float(np.percentile(samples_ms, percent)), 6)
