"""A study's form, read from its spec so that a new setting appears by itself. The spec does the checking."""

import re
from typing import Any

from django import forms
from django.http import Http404

from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Architecture
from search_engine.errors import InputError
from search_engine.schema import Spec
from search_engine.spaces.factorised import FactorisedSpace
from search_engine.studies.base import STAGE_SPACES, Study
from webapp.datasets.models import Dataset
from webapp.searches.forms import TargetForm
from webapp.searches.trained_models import Model, model_at
from webapp.spaces.documents import read_upload
from webapp.spaces.models import SavedSpace

_NO_FIELD = ("study", "measure_on", "recipe")


def named_model(network: str) -> Model | None:
    """A network is a preset's name, or SEARCH-NUMBER."""
    if found := re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", network):
        return model_at(*map(int, found.groups()))
    if network and network not in PRESETS:
        raise Http404("There is no such network.")
    return None


class _Numbers(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(f"{number:g}" for number in value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return re.findall(r"[^\s,;]+", super().clean(value))


def _field(name: str, schema: dict[str, Any]) -> forms.Field:
    own = schema.get("anyOf", [schema])[0]
    label = (
        schema["title"] if schema["title"] != name.replace("_", " ").title() else name.replace("_", " ").capitalize()
    )
    shared = {"label": label, "help_text": schema.get("description", ""), "initial": schema.get("default")}
    shared["required"] = "anyOf" not in schema and own["type"] in ("integer", "number")
    if options := own.get("enum"):
        return forms.ChoiceField(
            choices=({"": "None"} if "anyOf" in schema else {}) | {o: o for o in options}, **shared
        )
    if options := own.get("items", {}).get("enum"):
        return forms.MultipleChoiceField(choices={o: o for o in options}, widget=forms.CheckboxSelectMultiple, **shared)
    kinds = {
        "boolean": forms.BooleanField,
        "integer": forms.IntegerField,
        "number": forms.FloatField,
        "array": _Numbers,
    }
    return kinds.get(own["type"], forms.CharField)(**shared)


def _properties(spec: type[Spec]) -> dict[str, dict[str, Any]]:
    schema = spec.model_json_schema()["properties"]
    return {name: schema[name] for name in spec.model_fields if name not in _NO_FIELD}


class StudyForm(TargetForm):
    dataset = forms.ModelChoiceField(Dataset.objects.all(), empty_label=None, label="Data")
    spec: Study

    def __init__(self, kind: type[Study], *arguments: Any, model: Model | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.kind, self._model, self._settings = kind, model, _properties(kind)
        self._saved = {f"saved-{s.pk}": s for s in SavedSpace.objects.all() if isinstance(s.space, FactorisedSpace)}
        choices = {
            "space": {name: name for name in STAGE_SPACES}
            | {key: f"{s.name}: saved" for key, s in self._saved.items()},
            "network": {"": "None", **({model.key: str(model)} if model else {}), **{name: name for name in PRESETS}},
        }
        for name, schema in self._settings.items():
            self.fields[name] = field = _field(name, schema)
            if name in choices:
                shared = {"label": field.label, "help_text": field.help_text, "initial": field.initial}
                self.fields[name] = forms.ChoiceField(choices=choices[name], required=name == "space", **shared)
            if name == "network":
                self.fields["file"] = forms.FileField(required=False, label="Or an architecture file")

    @property
    def groups(self) -> dict[str, list[forms.BoundField]]:
        timing = list(TargetForm.base_fields)
        own = [name for name in self.fields if name not in (*timing, "name", "seed")] + ["seed", "name"]
        ticked = [name for name in own if isinstance(self.fields[name], forms.BooleanField | forms.MultipleChoiceField)]
        named = {"fields": [name for name in own if name not in ticked], "ticks": ticked, "timing": timing}
        return {group: [self[name] for name in names] for group, names in named.items()}

    def _network(self, chosen: str) -> str | Architecture:
        if file := self.cleaned_data.get("file"):
            return Architecture.parse(read_upload(file))
        return self._model.candidate.record.architecture if self._model and chosen == self._model.key else chosen

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if self.errors:
            return given
        try:
            if "network" in given:
                given["network"] = self._network(given["network"])
        except InputError as error:
            self.add_error("file", str(error))
        if saved := self._saved.get(given.get("space", "")):
            given["space"] = saved.space
        # Left empty, a setting that may be absent is.
        settings = {
            name: None if "anyOf" in own and given[name] in ("", []) else given[name]
            for name, own in self._settings.items()
        }
        try:
            self.spec = self.kind.parse({**settings, "measure_on": self.measure_on()})
        except InputError as error:
            self.refuse(error)
        return given

    def refuse(self, error: InputError) -> None:
        for path, messages in error.by_field().items():  # such as "phis.2" or "measure_on.threads"
            self.add_error(next((part for part in path.split(".") if part in self.fields), None), " ".join(messages))
