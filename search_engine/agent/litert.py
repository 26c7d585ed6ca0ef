"""LiteRT, on the CPU."""

from __future__ import annotations

import ai_edge_litert
from ai_edge_litert.interpreter import Interpreter

from search_engine.agent.loading import Loaded, Target, random_input


def describe() -> tuple[str, list[str]]:
    return ai_edge_litert.__version__, ["cpu"]


def load(model: bytes, target: Target) -> Loaded:
    interpreter = Interpreter(model_content=model, num_threads=target["threads"])
    feed = {}
    for entry in interpreter.get_input_details():
        shape = [side if side >= 0 else None for side in entry["shape_signature"].tolist()]
        feed[entry["index"]] = random_input(shape, entry["dtype"], target["batch"])
        interpreter.resize_tensor_input(entry["index"], feed[entry["index"]].shape)
    interpreter.allocate_tensors()
    outputs = [entry["index"] for entry in interpreter.get_output_details()]

    def run() -> object:
        for index, values in feed.items():
            interpreter.set_tensor(index, values)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return Loaded(run, ai_edge_litert.__version__)
