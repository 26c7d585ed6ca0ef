"""Edit one network of a search, see its cost at once, and have it timed and trained."""

from typing import Any, get_args

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from search_engine.architecture.blocks import BLOCKS
from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph, outline
from search_engine.architecture.spec import MAX_STAGES, Activation, Architecture, Kernel, Skip, Stage, Stride
from search_engine.errors import InputError
from webapp.accounts.access import user_of
from webapp.searches import actions
from webapp.searches.forms import SpecForm
from webapp.searches.trained_models import find_model


def _choice(options: Any, coerce: Any = str) -> forms.TypedChoiceField:
    return forms.TypedChoiceField(choices={option: option for option in options}, coerce=coerce)


class StageForm(SpecForm):
    block = _choice(BLOCKS)
    expansion = forms.FloatField()
    kernel = _choice(get_args(Kernel), int)
    se_ratio = forms.FloatField(label="SE ratio")
    skip = _choice(get_args(Skip))
    activation = _choice(get_args(Activation))
    width = forms.IntegerField()
    layers = forms.IntegerField(min_value=0)
    stride = _choice(get_args(Stride), int)
    spec: Stage | None = None

    def clean(self) -> dict[str, Any]:
        """A stage with no layers is left out."""
        if self.cleaned_data.get("layers") and not self.errors:
            kept = {**self.initial, **({"later_expansions": ()} if "expansion" in self.changed_data else {})}
            try:
                self.spec = Stage.parse(kept | self.cleaned_data)
            except InputError as error:
                self.refuse(error)
        return self.cleaned_data


class InputForm(SpecForm):
    height = forms.IntegerField(label="Input height")
    width = forms.IntegerField(label="Input width")
    stem = forms.IntegerField(label="Stem width")
    head = forms.IntegerField(label="Head width", required=False)


def _edited(original: Architecture, ends: InputForm, stages: list[StageForm]) -> Architecture | None:
    if not all([ends.is_valid(), *(stage.is_valid() for stage in stages)]):
        return None
    given = ends.cleaned_data
    try:
        return original.replace(
            resolution=(given["height"], given["width"]),
            stem={**original.stem.plain(), "width": given["stem"]},
            head={**original.head.plain(), "width": given["head"]},
            stages=[stage.spec for stage in stages if stage.spec],
        )
    except InputError as error:
        ends.add_error(None, str(error))
        return None


def edit_network(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    candidate, data = find_model(request, search_id, number).candidate, request.POST or None
    original = candidate.record.architecture
    sides = dict(zip(("height", "width"), original.resolution, strict=True))
    ends = InputForm(data, initial={**sides, "stem": original.stem.width, "head": original.head.width})
    spare = {**original.stages[-1].plain(), "layers": 0, "stride": 1}
    initials = [*(stage.plain() for stage in original.stages), spare][:MAX_STAGES]
    stages = [StageForm(data, initial=initial, prefix=f"stage{at}") for at, initial in enumerate(initials, 1)]
    edited = _edited(original, ends, stages) if data else original
    if edited and "train" in request.POST:
        try:
            return redirect(actions.train_edited(user_of(request), candidate, edited))
        except InputError as error:
            ends.add_error(None, str(error))
    context: dict[str, Any] = {"candidate": candidate, "form": ends, "stages": stages}
    if edited:
        context |= {"parts": outline(edited), "cost": count(build_graph(edited).layers), "architecture": edited}
    return render(request, "models/_edited.html" if request.headers.get("HX-Request") else "models/edit.html", context)
