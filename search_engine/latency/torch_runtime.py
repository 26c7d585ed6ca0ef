"""PyTorch as a runtime to time in, as in GENet's table. Its model file is the architecture, as JSON."""

from importlib.metadata import version

from search_engine.agent.hardware import nvidia_gpus
from search_engine.agent.loading import Loaded, Target, UnusableModel, random_input


def describe() -> tuple[str, list[str]]:
    # Without importing torch, which an agent that never times in it would hold in memory for nothing.
    return version("torch"), ["cpu", "cuda"] if nvidia_gpus() else ["cpu"]


def load(model: bytes, target: Target) -> Loaded:
    import torch

    from search_engine.architecture.network import build_graph
    from search_engine.architecture.spec import Architecture
    from search_engine.backends.torch_module import GraphModule
    from search_engine.backends.weights import for_inference, untrained_weights

    on_gpu = target["provider"] == "cuda"
    if on_gpu and not torch.cuda.is_available():
        raise UnusableModel("PyTorch finds no CUDA device on this host.")
    torch.set_num_threads(target["threads"])
    torch.backends.cudnn.benchmark = True
    graph = build_graph(Architecture.model_validate_json(model))
    graph, weights = for_inference(graph, untrained_weights(graph))
    module = GraphModule(graph).eval()
    module.load_weights(weights)
    device, dtype = target["provider"], torch.float16 if target["precision"] == "fp16" else torch.float32
    module.to(device, dtype)
    images = torch.from_numpy(random_input([None, *graph.input.shape], "float32", target["batch"])).to(device, dtype)

    def run() -> object:
        with torch.inference_mode():
            answers = module(images)
        if on_gpu:
            torch.cuda.synchronize()
        return answers

    return Loaded(run, str(torch.__version__))
