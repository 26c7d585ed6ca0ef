"""From an architecture to its measured latency, against torch.onnx.export: python -m benchmarks.time_to_latency"""

import time
import warnings

import numpy as np
import torch

from search_engine.agent.timing import time_model
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.backends.torch_module import GraphModule
from search_engine.export.files import model_file
from search_engine.latency.spec import Target
from search_engine.spaces.builtin import builtin_space

NETWORKS = 10


def by_torch(architecture: Architecture) -> bytes:
    graph = build_graph(architecture)
    program = torch.onnx.export(GraphModule(graph).eval(), (torch.zeros(1, *graph.input.shape),), verbose=False)
    return program.model_proto.SerializeToString()


def main() -> None:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    for name in ("tiny", "compact", "mnasnet"):
        space, seconds = builtin_space(name, (224, 224)), {model_file: [], by_torch: []}
        for _ in range(NETWORKS + 1):
            choices = tuple(rng.integers([len(decision.options) for decision in space.decisions]))
            for write, times in seconds.items():
                build_graph.cache_clear()
                started = time.perf_counter()
                time_model(write(space.architecture(choices, 3, 1000)), Target().plain())
                times.append(time.perf_counter() - started)
        ours, theirs = (np.mean(times[1:]) for times in seconds.values())  # the first of each pays for imports
        print(f"{name}: {ours:.3f} s against {theirs:.2f} s, {theirs / ours:.1f} times less", flush=True)


if __name__ == "__main__":
    main()
