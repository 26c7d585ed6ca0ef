"""The optimisers that recipes name. Rates and counts are tensors, so that a recorded step sees them change."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer

from search_engine.architecture.ssdlite import is_ssdlite
from search_engine.training.recipes import Recipe

_ADAM_SHARE_OF_MUON_RATE = 0.15
_CLASSIFIER_RATE, _DETECTOR_RATE = 0.004, 0.02
_MUON_MOMENTUM = 0.85


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Push all singular values towards one, by three steps of Muon's Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class ConvMuon(Optimizer):
    """Muon (Jordan et al., 2024) for convolutions that a norm follows; torch's own takes only matrices.

    The norm makes such a kernel's scale meaningless, so it is held fixed in place of weight decay, and the learning
    rate is the size of a step relative to it.
    """

    def __init__(self, kernels: Iterable[Tensor], lr: float) -> None:
        super().__init__(kernels, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                state = self.state[kernel]
                if not state:
                    state.update(momentum=torch.zeros_like(kernel), norm=kernel.norm())
                state["momentum"].lerp_(kernel.grad, 1 - _MUON_MOMENTUM)
                # In this order a channels-last kernel is a matrix with no copy.
                direction = kernel.grad.lerp(state["momentum"], _MUON_MOMENTUM).permute(0, 2, 3, 1)
                update = _orthogonalise(direction.flatten(1))
                update *= state["norm"] * (group["lr"] / min(update.shape) ** 0.5)
                kernel.mul_(state["norm"] / kernel.norm())
                kernel.permute(0, 2, 3, 1).sub_(update.reshape(direction.shape))


class TensorFlowRmsProp(Optimizer):
    """RMSProp as MnasNet ran it. Unlike torch's, it has epsilon inside the root, starts its mean square at one, and
    keeps the learning rate inside the momentum."""

    def __init__(self, groups: list[dict[str, Any]], lr: float) -> None:
        super().__init__(groups, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state.update(square=torch.ones_like(parameter), momentum=torch.zeros_like(parameter))
                gradient = parameter.grad.add(parameter, alpha=group["weight_decay"])
                state["square"].lerp_(gradient.square(), 0.1)
                state["momentum"].mul_(0.9).addcdiv_(gradient * group["lr"], (state["square"] + 1e-3).sqrt())
                parameter.sub_(state["momentum"])


class WeightAverage(Optimizer):
    """A moving average of the weights and the norms' statistics. As an optimiser, it gets checkpointed."""

    def __init__(self, module: nn.Module, decay: float) -> None:
        tensors = [t for t in module.state_dict().values() if t.is_floating_point()]
        super().__init__(tensors, {"lr": 0.0, "decay": decay, "capturable": True})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        (group,) = self.param_groups
        for tensor in group["params"]:
            state = self.state[tensor]
            if not state:
                state.update(mean=tensor.clone(), step=tensor.new_zeros(()))
            steps = state["step"].add_(1)
            # It forgets faster at first, so that a short training does not end on its starting weights.
            state["mean"].lerp_(tensor, (9 / (10 + steps)).clamp_(min=1 - group["decay"]))

    def apply(self) -> None:
        for tensor, state in self.state.items():
            tensor.copy_(state["mean"])


def _decay_groups(parameters: list[nn.Parameter], weight_decay: float) -> list[dict[str, Any]]:
    return [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0.0},
    ]


def make_optimizers(module: nn.Module, recipe: Recipe) -> list[Optimizer]:
    optimizers = _descents(module, recipe) + ([WeightAverage(module, recipe.average)] if recipe.average else [])
    device = next(module.parameters()).device
    for group in (group for optimizer in optimizers for group in optimizer.param_groups):
        group["lr"] = torch.tensor(group["lr"], device=device)
    return optimizers


def _adam(groups: list[dict[str, Any]], rate: float) -> Optimizer:
    return AdamW(groups, rate, fused=True, capturable=any(p.is_cuda for group in groups for p in group["params"]))


def _descents(module: nn.Module, recipe: Recipe) -> list[Optimizer]:
    parameters = [p for p in module.parameters() if p.requires_grad]
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimizer == "sgd":
        return [SGD(_decay_groups(parameters, decay), rate, momentum=0.9, nesterov=True, fused=True)]
    if recipe.optimizer == "rmsprop":
        return [TensorFlowRmsProp(_decay_groups(parameters, decay), rate)]
    if recipe.optimizer == "adamw":
        return [_adam(_decay_groups(parameters, decay), rate)]
    # The classifier or the detector is always new, so it does not take a fine-tuning's gentle rate.
    ssdlite = [p for name, p in module.named_parameters() if is_ssdlite(name)]
    new = ssdlite or [p for m in module.modules() if isinstance(m, nn.Linear) for p in m.parameters()]
    new_rate = max(_DETECTOR_RATE if ssdlite else _CLASSIFIER_RATE, rate * _ADAM_SHARE_OF_MUON_RATE)
    old = set(parameters) - set(new)
    convs = [m for m in module.modules() if isinstance(m, nn.Conv2d) and m.weight in old]
    kernels = [conv.weight for conv in convs if conv.bias is None and conv.weight.shape[1] > 1]
    old -= set(kernels)
    rest = _decay_groups([p for p in parameters if p in old], decay)
    rest.append({"params": new, "weight_decay": decay, "lr": new_rate})
    adam = _adam(rest, rate * _ADAM_SHARE_OF_MUON_RATE)
    return [adam, ConvMuon(kernels, rate)] if kernels else [adam]
