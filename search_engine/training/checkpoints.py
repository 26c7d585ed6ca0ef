"""A module and its optimisers as named tensors, which safetensors can hold without pickle."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer


def flatten_state(module: nn.Module, optimizers: Sequence[Optimizer]) -> dict[str, Tensor]:
    tensors = {f"module:{name}": value for name, value in module.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors.update({f"{number}:{parameter}:{name}": value for name, value in state.items()})
    return {name: value.cpu().contiguous() for name, value in tensors.items()}


def load_state(tensors: dict[str, Tensor], module: nn.Module, optimizers: Sequence[Optimizer]) -> None:
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        owner, name = key.split(":", 1)
        parts[owner][name] = value
    module.load_state_dict(parts["module"])
    for number, optimizer in enumerate(optimizers):
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        for key, value in parts[str(number)].items():
            at, name = key.split(":")
            parameter = parameters[int(at)]
            # Fused optimisers walk through memory, so a moment must be laid out as its parameter is.
            state[int(at)][name] = torch.empty_like(parameter).copy_(value) if value.ndim else value
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})


def save_checkpoint(path: Path, module: nn.Module, optimizers: Sequence[Optimizer], notes: Any) -> None:
    save_file(flatten_state(module, optimizers), path, {"notes": json.dumps(notes)})


def load_checkpoint(path: Path, module: nn.Module, optimizers: Sequence[Optimizer]) -> Any:
    """Restore the module and the optimisers, and return the notes."""
    load_state(load_file(path), module, optimizers)
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["notes"])
