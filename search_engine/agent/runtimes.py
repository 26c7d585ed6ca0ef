"""Runtimes. Each is a module whose `describe` gives its version and providers, and whose `load` readies a model."""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module

from search_engine.agent.loading import Loaded, Target, UnusableModel

__all__ = ["RUNTIMES", "Target", "UnusableModel", "installed", "load", "module_of"]

# Those that run a model file.
RUNTIMES = {"onnxruntime": "search_engine.agent.onnx_runtime", "litert": "search_engine.agent.litert"}
# PyTorch builds the network from its architecture, and so is there only where the whole package is.
_MODULES = {**RUNTIMES, "pytorch": "search_engine.latency.torch_runtime"}


def module_of(runtime: str) -> str:
    return _MODULES[runtime]


def installed() -> dict[str, tuple[str, list[str]]]:
    """A host needs only the runtimes that it is to time in."""
    found = {}
    for name, module in _MODULES.items():
        with suppress(ImportError):
            found[name] = import_module(module).describe()
    return found


def load(model: bytes, target: Target) -> Loaded:
    name = target["runtime"]
    try:
        loaded: Loaded = import_module(_MODULES[name]).load(model, target)
        loaded.run()
    except UnusableModel:
        raise
    except ImportError as error:
        raise UnusableModel(f"{name} is not installed on this host: {error}") from None
    except Exception as error:  # runtimes raise types of their own
        raise UnusableModel(f"{name} cannot run this model: {error}") from None
    return loaded
