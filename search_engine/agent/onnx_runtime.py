"""ONNX Runtime, on any of its providers. Left alone it falls back to the CPU with no more than a log line."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import Any, Callable

import numpy as np
import onnxruntime

from search_engine.agent.loading import Loaded, Target, UnusableModel, random_input

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
}
_ELEMENTS = {"float": "float32", "double": "float64"}


def describe() -> tuple[str, list[str]]:
    built_in = onnxruntime.get_available_providers()
    return onnxruntime.__version__, [name for name, provider in PROVIDERS.items() if provider in built_in]


def _provider_options(target: Target) -> dict[str, Any]:
    precision = target["precision"]
    options: dict[str, dict[str, Any]] = {
        "tensorrt": {"trt_fp16_enable": precision == "fp16", "trt_int8_enable": precision == "int8"},
        "coreml": {"ModelFormat": "MLProgram"},
        "openvino": {"device_type": "CPU", "num_of_threads": target["threads"]},
    }
    return options.get(target["provider"], {})


def _on_gpu(session: Any, feed: dict[str, np.ndarray]) -> Callable[[], object]:
    """Inputs and outputs stay in the GPU's memory, so that no copy is timed."""
    binding = session.io_binding()
    inputs = {name: onnxruntime.OrtValue.ortvalue_from_numpy(values, "cuda", 0) for name, values in feed.items()}
    for name, values in inputs.items():
        binding.bind_ortvalue_input(name, values)
    for entry in session.get_outputs():
        binding.bind_output(entry.name, "cuda", 0)
    binding.synchronize_inputs()

    def run() -> object:
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return inputs  # which this keeps alive

    return run


def _refuse_hand_off(session: Any, provider: str) -> None:
    """The profile of a run names each operator's provider, in old versions too. Ending it turns profiling off."""
    events = [event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_bytes())]
    if on_cpu := sorted({event["op_name"] for event in events if event.get("provider") == PROVIDERS["cpu"]}):
        raise UnusableModel(f"The provider {provider} hands part of this model to the CPU: {', '.join(on_cpu)}.")


def load(model: bytes, target: Target) -> Loaded:
    name, provider = target["provider"], PROVIDERS[target["provider"]]
    version, available = describe()
    if name not in available:
        raise UnusableModel(f"This ONNX Runtime has no provider {name}; it has {', '.join(available)}.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = target["threads"]
    options.inter_op_num_threads = 1
    # A provider that does not start says why only in the log.
    options.log_severity_level = 4 if name == "cpu" else 2
    if name == "openvino":  # it optimises the graph itself, and does not know ONNX Runtime's fused operators
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with tempfile.TemporaryDirectory() as folder:
        options.enable_profiling, options.profile_file_prefix = name != "cpu", f"{folder}/profile"
        session = onnxruntime.InferenceSession(model, options, providers=[(provider, _provider_options(target))])
        session.disable_fallback()
        if provider not in session.get_providers():
            raise UnusableModel(f"The provider {name} did not start: its device, driver or libraries are missing.")
        feed = {}
        for entry in session.get_inputs():
            element = entry.type[len("tensor(") : -1]
            feed[entry.name] = random_input(entry.shape, _ELEMENTS.get(element, element), target["batch"])
        outputs = [entry.name for entry in session.get_outputs()]
        run = _on_gpu(session, feed) if name in ("cuda", "tensorrt") else lambda: session.run(outputs, feed)
        if name != "cpu":
            run()
            _refuse_hand_off(session, name)
    return Loaded(run, version)
