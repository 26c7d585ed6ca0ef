"""The optimisers that recipes name."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer

from search_engine.training.recipes import Recipe

_ADAM_SHARE_OF_MUON_RATE = 0.15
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


def _decay_groups(parameters: list[nn.Parameter], weight_decay: float) -> list[dict[str, Any]]:
    return [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0.0},
    ]


def make_optimizers(module: nn.Module, recipe: Recipe) -> list[Optimizer]:
    parameters = [p for p in module.parameters() if p.requires_grad]
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimizer == "sgd":
        return [SGD(_decay_groups(parameters, decay), rate, momentum=0.9, nesterov=True, foreach=True)]
    convs = [m for m in module.modules() if isinstance(m, nn.Conv2d) and m.weight.requires_grad]
    kernels = [conv.weight for conv in convs if conv.bias is None and conv.weight.shape[1] > 1]
    if recipe.optimizer == "adamw":
        return [AdamW(_decay_groups(parameters, decay), rate, foreach=True)]
    taken = set(kernels)
    rest = _decay_groups([p for p in parameters if p not in taken], decay)
    adam = AdamW(rest, rate * _ADAM_SHARE_OF_MUON_RATE, foreach=True)
    return [adam, ConvMuon(kernels, rate)] if kernels else [adam]
