"""Seeded random architectures and weights."""

import random
from typing import get_args

import numpy as np
import torch

from search_engine.architecture.blocks import BLOCKS
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Activation, Architecture, Head, Kernel, Skip, Stage, Stem
from search_engine.backends.torch_module import GraphModule


def random_architecture(seed):
    pick = random.Random(seed).choice

    def stage():
        block = pick(list(BLOCKS))
        return Stage(
            block=block,
            expansion=pick(BLOCKS[block].expansions or (1,)),
            width=pick((8, 8, 13)),
            layers=pick((1, 2)),
            stride=pick((1, 2)),
            kernel=pick(get_args(Kernel)),
            se_ratio=pick((0, 0.25)),
            se_style=pick(("mnasnet", "mobilenet-v3")),
            skip=pick(get_args(Skip)),
            activation=pick(get_args(Activation)),
        )

    return Architecture(
        resolution=(pick((9, 16, 31)), pick((12, 23))),
        channels=pick((1, 3)),
        classes=pick((2, 7)),
        stem=Stem(
            width=8,
            kernel=pick((3, 7)),
            stride=pick((1, 2)),
            max_pool=pick((True, False)),
            activation=pick(get_args(Activation)),
        ),
        stages=[stage() for _ in range(pick((1, 2, 3)))],
        head=Head(width=pick((None, 16)), hidden=pick((None, 12)), dropout=pick((0, 0.2))),
    )


def random_pixels(architecture, count=4):
    shape = (count, *architecture.resolution, architecture.channels)
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def as_tensor(pixels):
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).float()


def settled_module(architecture):
    """In eval mode, with norms that really scale and shift."""
    torch.manual_seed(0)
    module = GraphModule(build_graph(architecture))
    with torch.no_grad():
        for norm in (m for m in module.modules() if isinstance(m, torch.nn.BatchNorm2d)):
            norm.momentum = 0.9
            norm.weight.uniform_(0.5, 1.5)
            norm.bias.uniform_(-0.5, 0.5)
        module(as_tensor(random_pixels(architecture)))
    return module.eval().requires_grad_(False)
