"""The pages of spaces. The editor saves through the API."""

import json
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from search_engine.errors import InputError
from search_engine.schema import parse_document
from search_engine.search.setup import space_for
from search_engine.spaces.builtin import SPACES, Space, builtin_space
from webapp.accounts.access import can_change, user_of
from webapp.datasets.models import Dataset
from webapp.spaces import actions, previews
from webapp.spaces.catalogue import catalogue
from webapp.spaces.designs import PHOTO, Design
from webapp.spaces.documents import FileFormat
from webapp.spaces.drawing import format_size, lay_out
from webapp.spaces.latency import measured_targets
from webapp.spaces.models import SavedSpace

PAGE_SIZE = 50


class ImportForm(forms.Form):
    file = forms.FileField(
        label="Space or search file",
        help_text="YAML or JSON. Of a search file, only the space is kept.",
        widget=forms.FileInput({"accept": ".yaml,.yml,.json"}),
    )


def _saved(space_id: int) -> SavedSpace:
    return get_object_or_404(SavedSpace.objects.select_related("owner"), pk=space_id)


def _built_in(name: str, dataset: Dataset | None = None) -> Space:
    if name not in SPACES:
        raise Http404
    return space_for(name, dataset.info) if dataset and dataset.info else builtin_space(name, PHOTO)


def _listed(space: Space, **more: Any) -> dict[str, Any]:
    return {"space": space, "size": format_size(space.size), **more}


def space_list(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        try:
            return redirect(actions.import_file(user, form.cleaned_data["file"]))
        except InputError as error:
            form.add_error("file", str(error))
    page = Paginator(SavedSpace.objects.select_related("owner"), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "form": form,
        "page": page,
        "saved": [_listed(saved.space, saved=saved, can_change=can_change(user, saved)) for saved in page],
        "built_in": [_listed(_built_in(name), summary=entry.summary) for name, entry in SPACES.items()],
    }
    return render(request, "spaces/list.html", context)


def editor(request: HttpRequest, space_id: int | None = None, name: str = "") -> HttpResponse:
    """Opens a saved space, or a built-in one as it is for the chosen data."""
    datasets = list(Dataset.objects.filter(imported__isnull=False))
    asked = request.GET.get("dataset", str(datasets[0].pk) if datasets else "")
    dataset = next((dataset for dataset in datasets if str(dataset.pk) == asked), None)
    saved = None if space_id is None else _saved(space_id)
    design = saved.design if saved else Design(space=_built_in(name, dataset)).named(f"My {name} space")
    context = {
        "saved": saved,
        "built_in": name,
        "can_change": saved and can_change(user_of(request), saved),
        "datasets": datasets,
        "chosen": dataset,
        "targets": [
            (json.dumps({"host": host.pk, "measure_on": target.plain()}), host.title(target))
            for host, target in measured_targets()
        ],
        "opened": {"design": design.plain(), "revision": saved and saved.revision, "catalogue": catalogue()},
    }
    return render(request, "spaces/editor.html", context)


@require_POST
def preview(request: HttpRequest) -> JsonResponse:
    """Mistakes are an ordinary answer here, since half-typed values are sent as well."""
    try:
        question = previews.PreviewQuestion.parse(parse_document(request.body, "The request.json"))
        answer = previews.answer(question)
    except InputError as error:
        return JsonResponse({"errors": error.by_field()})
    layout = lay_out(question, answer)
    panels = {panel: render_to_string(f"spaces/_{panel}.html", layout) for panel in ("costs", "diagram")}
    shapes = ["{1} × {2} × {0}".format(*entry["part"].shape) for entry in layout["maps"][1:-1]]
    return JsonResponse({"panels": panels, "shapes": shapes, "complete": answer.complete})


@require_POST
def copy(request: HttpRequest, space_id: int) -> HttpResponse:
    return redirect(actions.copy(user_of(request), _saved(space_id)))


def delete(request: HttpRequest, space_id: int) -> HttpResponse:
    saved = _saved(space_id)
    if request.method != "POST":
        return render(request, "spaces/delete.html", {"saved": saved})
    actions.delete(user_of(request), saved)
    messages.success(request, f"{saved.name} is deleted.")
    return redirect("spaces")


def export(request: HttpRequest, file_format: FileFormat, space_id: int | None = None, name: str = "") -> HttpResponse:
    return actions.export(_built_in(name) if space_id is None else _saved(space_id).space, file_format)
