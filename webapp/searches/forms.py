from typing import Any

from django import forms

from search_engine.errors import InputError
from search_engine.search.config import DEFAULT_MINUTES, SearchConfig
from search_engine.spaces.builtin import AUTO, SPACES
from search_engine.strategies import STRATEGIES
from search_engine.strategies.reward import HARD, SOFT, Reward
from webapp.datasets.models import Dataset

_REWARD_FIELDS = tuple(Reward.model_fields)


class SearchForm(forms.Form):
    """Gathers a `SearchConfig`, which does the checking."""

    dataset = forms.ModelChoiceField(Dataset.objects.all(), empty_label=None, label="Data")
    target = forms.FloatField(
        required=False,
        widget=forms.NumberInput({"placeholder": "The reference’s", "step": "any"}),
        help_text="The recommended model never exceeds it.",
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
    space = forms.ChoiceField(
        choices={AUTO: "auto: chosen to suit the data"} | {name: f"{name}: {s.summary}" for name, s in SPACES.items()},
        initial=AUTO,
    )
    strategy = forms.ChoiceField(
        choices={name: f"{name}: {s.summary}" for name, s in STRATEGIES.items()}, initial="auto"
    )
    alpha = forms.FloatField(initial=SOFT[0], help_text="Exponent within the target.")
    beta = forms.FloatField(initial=SOFT[1], help_text="Exponent past the target.")
    trials = forms.IntegerField(
        required=False, label="Most trials", widget=forms.NumberInput({"placeholder": "No limit"})
    )
    seed = forms.IntegerField(initial=0)
    name = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "Named after the data"}))

    presets = {"Soft": SOFT, "Hard": HARD}
    config: SearchConfig

    def clean(self) -> dict[str, Any]:
        given = {name: value for name, value in self.cleaned_data.items() if name != "dataset"}
        reward = {name: given.pop(name) for name in _REWARD_FIELDS if name in given}
        try:
            self.config = SearchConfig.parse({**given, "reward": reward})
        except InputError as error:
            self.refuse(error)
        return self.cleaned_data

    def refuse(self, error: InputError) -> None:
        for path, messages in error.by_field().items():
            field = path.removeprefix("reward.")
            self.add_error(field if field in self.fields else None, " ".join(messages))

    @staticmethod
    def initial_from(config: SearchConfig) -> dict[str, Any]:
        return {**dict(config), **dict(config.reward), "space": config.space_name, "name": ""}
