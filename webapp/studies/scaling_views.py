"""Scale a preset or a found network with sliders, and see its cost at once."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph, outline
from search_engine.architecture.presets import EFFICIENTNETS, PRESETS
from search_engine.architecture.scaling import PAPER_BASES
from search_engine.architecture.spec import Architecture
from search_engine.errors import InputError
from search_engine.latency.spec import Target
from search_engine.studies.sliders import Sliders
from webapp.files import download
from webapp.hosts.models import Host
from webapp.searches.trained_models import Model
from webapp.spaces.latency import fit_for
from webapp.studies.forms import named_model

B0 = "efficientnet-b0"
# Each slider's least value, largest value and step.
_RANGES = {"phi": (-3, 7, 0.25), "depth": (0.25, 4, 0.05), "width": (0.25, 3, 0.05), "resolution": (0.25, 3, 0.05)}


def _released_beside_formula() -> list[dict[str, Any]]:
    rows = []
    for phi, (name, (width, depth, side, _)) in enumerate(EFFICIENTNETS.items()):
        scale = PAPER_BASES.power(phi)
        by_formula = scale.apply(PRESETS[B0])
        ways = [
            (depth, width, side, count(build_graph(PRESETS[name]).layers).macs),
            (scale.depth, scale.width, by_formula.resolution[0], count(build_graph(by_formula).layers).macs),
        ]
        rows.append({"name": name, "phi": phi, "ways": ways})
    return rows


def _costs(base: Architecture, network: Architecture, model: Model | None) -> dict[str, Any]:
    search = model.candidate.search if model else None
    host, target = (search.host, search.config.measure_on) if search else (Host.local(), Target())
    cost, own = (count(build_graph(one).layers) for one in (network, base))
    _, predictor, timed_ms = fit_for(target, host)
    predicted_ms = float(predictor.predict_ms([network])[0]) if predictor else None
    return {
        **{"architecture": network, "parts": outline(network), "cost": cost, "host": host},
        **{"macs_ratio": cost.macs / own.macs, "params_ratio": cost.params / own.params},
        "predicted_ms": predicted_ms,
        "extrapolated": predicted_ms and timed_ms and not timed_ms[0] <= predicted_ms <= timed_ms[1],
    }


def scale(request: HttpRequest) -> HttpResponse:
    name = request.GET.get("network") or B0
    model, sliders = named_model(name), Sliders()
    base = model.candidate.record.architecture if model else PRESETS[name]
    context: dict[str, Any] = {"name": name, "model": model, "presets": PRESETS}
    try:
        sliders = Sliders.parse({key: request.GET[key] for key in Sliders.model_fields if key in request.GET})
        network, total = sliders.scaled(base), sliders.total
        if "download" in request.GET:
            return download(network.model_dump_json(indent=2), f"{model or name} scaled", "json", "application/json")
        alone = {"network": name, "keep_head": "", **{f"{axis}s": factor for axis, factor in total}}
        family = {"network": name, "bases": f"{sliders.alpha:g}, {sliders.beta:g}, {sliders.gamma:g}"}
        context |= {
            "total": total,
            "alone": urlencode(alone),
            "family": urlencode(family),
            **_costs(base, network, model),
        }
    except InputError as error:
        context["error"] = error
    if request.headers.get("HX-Request"):
        return render(request, "studies/_scaled.html", context)
    context["ranges"] = [(key, getattr(sliders, key), *ends) for key, ends in _RANGES.items()]
    context["bases"] = [(key, getattr(sliders, key)) for key in ("alpha", "beta", "gamma")]
    context["released"] = _released_beside_formula() if name in EFFICIENTNETS else []
    return render(request, "studies/scale.html", context)
