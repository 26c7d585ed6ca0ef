"""GENet's intrinsic rank: how fast the singular values of each stage's last kernel fall off."""

from itertools import cycle

import numpy as np

from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.backends.weights import Weights
from search_engine.reports.plotting import SERIES, figure, line
from search_engine.studies.sections import Line, Section, columns

# The rank counts the singular values that hold this share of a kernel's energy.
_ENERGY = 0.9
# A stage is of low rank at this share of the rank that random weights of its shape have.
_LOW = 0.75


def _singular_values(kernel: np.ndarray) -> np.ndarray:
    values = np.linalg.svd(kernel.reshape(len(kernel), -1), compute_uv=False)
    return values / (values[0] or 1)


def _rank(values: np.ndarray) -> int:
    energy = np.cumsum(values**2)
    return int(np.searchsorted(energy, _ENERGY * energy[-1])) + 1


def intrinsic_rank(architecture: Architecture, weights: Weights) -> Section:
    """A stage's last full convolution stands for it. SE's and the shortcuts' are left out."""
    layers, traces, lines, shares = build_graph(architecture).layers, [], [], {}
    for number, color in zip(range(1, len(architecture.stages) + 1), cycle(SERIES)):
        full = [x for x in layers if x.name.startswith(f"stage{number}/") and x.op == "conv" and x.groups == 1]
        layer = [x for x in full if not x.bias and "shortcut" not in x.name][-1]
        kernel, name = weights[f"{layer.name}.weight"].astype(np.float32), f"Stage {number}"
        values = _singular_values(kernel)
        rank, random = _rank(values), _rank(_singular_values(np.random.default_rng(0).normal(size=kernel.shape)))
        places = (np.arange(1, len(values) + 1) / len(kernel)).tolist()
        dash = "solid" if number <= len(SERIES) else "dot"
        traces.append(line(name, places, values.round(4).tolist(), color, dash=dash))
        shape = f"{len(kernel)} × {kernel[0].size}"
        lines.append(
            Line(
                cells=(name, shape, rank, random, "Low rank: BL or DW" if rank <= _LOW * random else "Not of low rank")
            )
        )
        shares[str(number)] = rank / random
    low, lowest = [stage for stage, share in shares.items() if share <= _LOW], min(shares, key=shares.__getitem__)
    hint = (
        f"The kernels of stage {', '.join(low)} are of low rank, so BL or DW blocks should lose little there."
        if low
        else f"No stage is of clearly low rank. Stage {lowest} comes nearest, at {shares[lowest]:.0%} of a random "
        "kernel’s, so try BL or DW blocks there first."
    )
    return Section(
        title="Intrinsic rank",
        finding=f"{hint} It is a hint: a short training leaves kernels near their random start.",
        figure=figure(traces, "Index ÷ output channels", "Singular value ÷ the largest", yaxis={"rangemode": "tozero"}),
        columns=columns("Stage", "Kernel", ("Rank for 90% of the energy", ","), ("If random", ","), "Hint"),
        lines=tuple(lines),
    )
