"""Forms gather the engine's specs, which do the checking."""

from typing import Any, cast, get_args

from django import forms
from django.db.models import QuerySet

from search_engine.errors import InputError
from search_engine.latency.spec import PROVIDER_TITLES, Precision, Target
from search_engine.search.config import DEFAULT_MINUTES, SearchConfig
from search_engine.spaces.builtin import AUTO, SPACES
from search_engine.strategies import STRATEGIES
from search_engine.strategies.reward import HARD, SOFT, Reward
from search_engine.training.recipes import RECIPES
from search_engine.training.spec import FurtherTraining
from webapp.datasets.models import Dataset
from webapp.hosts.models import Host
from webapp.searches.models import Candidate, Search
from webapp.spaces.models import SavedSpace

_MOST_TEACHERS_LISTED = 30
_OWN_SPACE = "copied"
_SPACES = {AUTO: "chosen to suit the data"} | {name: space.summary for name, space in SPACES.items()}


def _described(summaries: dict[str, str]) -> dict[str, str]:
    return {name: f"{name}: {summary}" for name, summary in summaries.items()}


class SpecForm(forms.Form):
    def refuse(self, error: InputError) -> None:
        for path, messages in error.by_field().items():
            field = path.rpartition(".")[2]
            self.add_error(field if field in self.fields else None, " ".join(messages))


class _HostField(forms.ModelChoiceField):
    def label_from_instance(self, obj: Any) -> str:
        return f"{obj}{' (revoked)' if obj.revoked else '' if obj.online else ' (offline)'}"


class TargetForm(SpecForm):
    """Where and how networks are timed."""

    host = _HostField(Host.objects.all(), empty_label=None, required=False, label="Timed on")
    runtime = forms.ChoiceField(
        choices={"onnxruntime": "ONNX", "litert": "TFLite", "pytorch": "ONNX, timed in PyTorch"}, label="Format"
    )
    provider = forms.ChoiceField(choices=PROVIDER_TITLES, required=False)
    precision = forms.ChoiceField(choices={name: name for name in get_args(Precision)})
    threads = forms.IntegerField(initial=1)
    batch = forms.IntegerField(initial=1, required=False)

    def clean_host(self) -> Host:
        return self.cleaned_data["host"] or Host.local()

    def measure_on(self) -> dict[str, Any]:
        return {name: value for name in Target.model_fields if (value := self.cleaned_data.get(name)) not in (None, "")}


class TimingForm(TargetForm):
    spec: Target

    def clean(self) -> dict[str, Any]:
        try:
            self.spec = Target.parse(self.measure_on())
        except InputError as error:
            self.refuse(error)
        return self.cleaned_data


class OwnModelForm(SpecForm):
    prefix = "own"
    file = forms.FileField(label="ONNX or TFLite file", widget=forms.FileInput({"accept": ".onnx,.tflite"}))
    val_accuracy = forms.FloatField(
        required=False,
        min_value=0,
        max_value=100,
        label="Its validation accuracy (%)",
        help_text="Plotted as you give it. Without it, the model is a line.",
    )
    timing: forms.ModelChoiceField = forms.ModelChoiceField(None, required=False, label="Time it on")

    def __init__(self, *arguments: Any, search: Search) -> None:
        super().__init__(*arguments)
        if data := search.dataset.info:
            self.fields["val_accuracy"].label = f"Its validation {data.metric} (%)"
        field = cast(forms.ModelChoiceField, self.fields["timing"])
        field.empty_label, field.queryset = search.timed_on, search.timings.select_related("host")

    def clean_val_accuracy(self) -> float | None:
        return (percent := self.cleaned_data["val_accuracy"]) and percent / 100


class SearchForm(TargetForm):
    """`like` is a search being copied. Its settings that have no field here are kept."""

    dataset = forms.ModelChoiceField(Dataset.objects.all(), empty_label=None, label="Data")
    target = forms.FloatField(
        required=False,
        widget=forms.NumberInput({"placeholder": "The reference’s", "step": "any"}),
        help_text="The recommended model stays within it.",
    )
    cost = forms.ChoiceField(
        choices={"latency_ms": "ms, measured", "macs": "MACs", "params": "parameters"},
        initial="latency_ms",
        label="Unit",
    )
    minutes = forms.FloatField(
        required=False,
        initial=int(DEFAULT_MINUTES),
        label="Time budget (minutes)",
        help_text="Final training included.",
    )
    space = forms.ChoiceField()
    strategy = forms.ChoiceField(choices=_described({name: entry.summary for name, entry in STRATEGIES.items()}))
    anchors = forms.ChoiceField(
        choices={"fitted": "Fitted to the data", "paper": "The paper’s"},
        required=False,
        help_text="For datasets with boxes.",
    )
    max_file_mb = forms.FloatField(
        required=False, label="Largest file (MB)", widget=forms.NumberInput({"placeholder": "No limit", "step": "any"})
    )
    alpha = forms.FloatField(initial=SOFT[0], help_text="Exponent within the target.")
    beta = forms.FloatField(initial=SOFT[1], help_text="Exponent past the target.")
    trials = forms.IntegerField(
        required=False, label="Most trials", widget=forms.NumberInput({"placeholder": "No limit"})
    )
    seed = forms.IntegerField(initial=0)
    name = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "Named after the data"}))

    presets = {"Soft": SOFT, "Hard": HARD}
    spec: SearchConfig

    def __init__(self, *arguments: Any, like: SearchConfig | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._like, self._spaces = (
            like or SearchConfig(),
            {f"saved-{saved.pk}": saved for saved in SavedSpace.objects.all()},
        )
        offered = {key: f"{saved.name}: saved" for key, saved in self._spaces.items()}
        if like:
            own = {"space": like.space if isinstance(like.space, str) else _OWN_SPACE, "name": ""}
            self.initial = {**dict(like), **dict(like.reward), **dict(like.measure_on), **own, **self.initial}
            if own["space"] == _OWN_SPACE:
                offered[_OWN_SPACE] = f"{like.space_name}: this search’s own"
        cast(forms.ChoiceField, self.fields["space"]).choices = _described(_SPACES) | offered

    def clean(self) -> dict[str, Any]:
        settings = self._like.plain()
        settings["measure_on"] |= self.measure_on()
        for name, value in self.cleaned_data.items():
            if name in Reward.model_fields:
                settings["reward"][name] = value
            elif name in settings and (name, value) not in (("space", _OWN_SPACE), ("anchors", "")):
                settings[name] = value
        if saved := self._spaces.get(self.cleaned_data.get("space", "")):
            settings["space"] = saved.space
        try:
            self.spec = SearchConfig.parse(settings)
        except InputError as error:
            self.refuse(error)
        return self.cleaned_data


class SearchFileForm(forms.Form):
    file = forms.FileField(label="Search file", help_text="YAML or JSON, as the command line reads it.")
    dataset = forms.ModelChoiceField(
        Dataset.objects.all(), required=False, empty_label="What the file names", label="Use this data"
    )


class _TeacherField(forms.ModelChoiceField):
    def label_from_instance(self, obj: Any) -> str:
        return f"{obj.record.trained.val.value:.1%}: {obj.record.name}, in {obj.search.name}"


class TrainingForm(SpecForm):
    recipe = forms.ChoiceField(choices=_described(RECIPES))
    epochs = forms.FloatField(initial=FurtherTraining().epochs)
    afresh = forms.ChoiceField(choices={"0": "Its weights so far", "1": "The beginning"}, label="Start from")
    teacher = _TeacherField(None, required=False, empty_label="None", help_text="A more accurate model to distil from.")
    spec: FurtherTraining

    def __init__(self, *arguments: Any, teachers: QuerySet[Candidate]) -> None:
        super().__init__(*arguments)
        best = teachers.filter(saved__final__kind="train").order_by("-saved__final__val__correct").values("pk")
        field = cast(_TeacherField, self.fields["teacher"])
        field.queryset = teachers.filter(pk__in=best[:_MOST_TEACHERS_LISTED]).order_by("-saved__final__val__correct")

    def clean(self) -> dict[str, Any]:
        try:
            self.spec = FurtherTraining.parse(
                {name: value for name, value in self.cleaned_data.items() if name != "teacher"}
            )
        except InputError as error:
            self.refuse(error)
        return self.cleaned_data


class NoteForm(forms.Form):
    starred = forms.BooleanField(required=False)
    note = forms.CharField(required=False, max_length=2000)
