"""Use as a detector: a trained network under SSDLite, trained on a dataset with boxes."""

from typing import Any, cast

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from pydantic import Field

from search_engine.architecture.spec import Side
from search_engine.detection.design import Anchors, usual_input
from search_engine.errors import InputError
from search_engine.schema import Spec
from search_engine.search.config import SearchConfig
from search_engine.spaces.fixed import FixedSpace
from webapp.accounts.access import user_of
from webapp.accounts.models import User
from webapp.datasets.models import Dataset
from webapp.searches import actions
from webapp.searches.forms import SpecForm
from webapp.searches.models import Search
from webapp.searches.trained_models import Model, find_model


class NewDetector(Spec):
    """`dataset` is the id of one with boxes. The input's sides, where they are left out, follow its images' shape."""

    dataset: int = Field(ge=1, lt=2**63)
    width: Side | None = None
    height: Side | None = None
    anchors: Anchors = "fitted"
    epochs: float = Field(default=30, gt=0, le=1000)


def datasets_with_boxes() -> QuerySet[Dataset]:
    return Dataset.objects.filter(imported__boxes__has_key="shapes")


def use_as_detector(user: User, model: Model, asked: NewDetector) -> Search:
    """A search of this one network, which belongs to the user and is timed where the model's own search was."""
    dataset = datasets_with_boxes().filter(pk=asked.dataset).first()
    if not (dataset and dataset.info):
        raise InputError("Choose a dataset with boxes.", "dataset")
    record, search = model.candidate.record, model.candidate.search
    given = asked.height or asked.width
    height, width = dataset.info.resolution if given else usual_input(dataset.info, record.architecture)
    scale = asked.width / width if asked.width else (asked.height or height) / height
    sides = asked.height or round(height * scale), asked.width or round(width * scale)
    title = f"{record.name[:150]} with SSDLite"
    only = FixedSpace(
        name=title,
        networks=(record.architecture.replace(resolution=sides, classes=2, detector=None),),
        titles=(title,),
        take="all",
        cut_from=model.setup.space.pretrained(record.choices),
    )
    config = SearchConfig(
        name=f"{title} on {dataset.name}"[:200],
        space=only,
        measure_on=search.config.measure_on,
        trials=1,
        trial_epochs=asked.epochs,
        anchors=asked.anchors,
        backbone_weights=model.with_weights().weights,
    )
    return actions.start(user, dataset, config, host=search.host)


class DetectorForm(SpecForm):
    dataset = forms.ModelChoiceField(datasets_with_boxes(), empty_label=None)
    anchors = forms.ChoiceField(choices={"fitted": "Fitted to the boxes", "paper": "The paper’s, on six maps"})
    width = forms.IntegerField(required=False, label="Input width", help_text="Small objects need more pixels.")
    height = forms.IntegerField(required=False, label="Input height", help_text="If empty, from the images’ shape.")
    epochs = forms.FloatField(initial=NewDetector.model_fields["epochs"].default)

    def asked(self) -> NewDetector:
        return NewDetector.parse({**self.cleaned_data, "dataset": cast(Dataset, self.cleaned_data["dataset"]).pk})


def detector_page(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    model, form = find_model(request, search_id, number), DetectorForm(request.POST or None)
    if form.is_valid():
        try:
            return redirect(use_as_detector(user_of(request), model, form.asked()))
        except InputError as error:
            form.refuse(error)
    context: dict[str, Any] = {"model": model, "form": form, "has_data": datasets_with_boxes().exists()}
    return render(request, "models/detector.html", context)
