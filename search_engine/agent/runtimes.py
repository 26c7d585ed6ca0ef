"""Runtimes. Each turns a model file into a function that runs it once."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Callable, Dict, NamedTuple

import numpy as np

Target = Dict[str, Any]


class Loaded(NamedTuple):
    run: Callable[[], object]
    version: str


class UnusableModel(Exception):
    """The runtime cannot load or run this file."""


def _random_input(shape: list[Any], dtype: Any, batch: int) -> np.ndarray:
    if not all(isinstance(side, int) for side in shape[1:]):
        raise UnusableModel(f"The model's input has no fixed size: {shape}.")
    if shape and isinstance(shape[0], int) and shape[0] != batch:
        raise UnusableModel(f"The model takes batches of {shape[0]}, not of {batch}.")
    return np.random.default_rng(0).integers(0, 256, [batch, *shape[1:]][: len(shape)]).astype(dtype)


def _onnxruntime(model: bytes, target: Target) -> Loaded:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = target["threads"]
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {}
    for entry in session.get_inputs():
        element = entry.type[len("tensor(") : -1]
        feed[entry.name] = _random_input(entry.shape, "float32" if element == "float" else element, target["batch"])
    outputs = [entry.name for entry in session.get_outputs()]
    return Loaded(lambda: session.run(outputs, feed), onnxruntime.__version__)


def _litert(model: bytes, target: Target) -> Loaded:
    import ai_edge_litert
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=model, num_threads=target["threads"])
    feed = {}
    for entry in interpreter.get_input_details():
        shape = [side if side >= 0 else None for side in entry["shape_signature"].tolist()]
        feed[entry["index"]] = _random_input(shape, entry["dtype"], target["batch"])
        interpreter.resize_tensor_input(entry["index"], feed[entry["index"]].shape)
    interpreter.allocate_tensors()
    outputs = [entry["index"] for entry in interpreter.get_output_details()]

    def run() -> object:
        for index, values in feed.items():
            interpreter.set_tensor(index, values)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return Loaded(run, ai_edge_litert.__version__)


RUNTIMES = {"onnxruntime": _onnxruntime, "litert": _litert}
_MODULES = {"onnxruntime": "onnxruntime", "litert": "ai_edge_litert"}


def installed_versions() -> dict[str, str]:
    """A host needs only the runtimes that it is to time in."""
    return {name: import_module(module).__version__ for name, module in _MODULES.items() if find_spec(module)}


def load(model: bytes, target: Target) -> Loaded:
    try:
        loaded = RUNTIMES[target["runtime"]](model, target)
        loaded.run()
    except UnusableModel:
        raise
    except Exception as error:  # runtimes raise types of their own
        raise UnusableModel(f"{target['runtime']} cannot run this model: {error}") from None
    return loaded
