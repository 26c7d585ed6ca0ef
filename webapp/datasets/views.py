from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_POST

from search_engine.datasets import limits
from search_engine.datasets.dataset import SPLITS
from search_engine.detection.scenes import hue_of
from search_engine.errors import InputError
from webapp.accounts.access import can_change, user_of
from webapp.datasets import actions
from webapp.datasets.audit import GROUPS, AuditView
from webapp.datasets.forms import DatasetForm
from webapp.datasets.importing import add_dataset, check_upload
from webapp.datasets.models import Dataset

_DATASETS_A_PAGE, _CLASSES_A_PAGE, _IMAGES_A_PAGE, _GROUPS_A_PAGE, _SKIPPED_A_PAGE = 50, 12, 36, 12, 50
_SCENES_A_PAGE = 12


def _list_page(request: HttpRequest, form: DatasetForm, refusal: str = "") -> HttpResponse:
    page = Paginator(Dataset.objects.all(), _DATASETS_A_PAGE).get_page(request.GET.get("page"))
    context = {"form": form, "page": page, "refusal": refusal, "max_bytes": limits.MAX_ARCHIVE_BYTES}
    return render(request, "datasets/list.html", context, status=413 if refusal else 200)


@csrf_protect
def _list_or_add(request: HttpRequest) -> HttpResponse:
    form = DatasetForm(request.POST, request.FILES) if request.method == "POST" else DatasetForm()
    if form.is_valid():
        try:
            return redirect(add_dataset(user_of(request), **form.cleaned_data))
        except InputError as error:
            form.add_error(error.field, str(error))
    return _list_page(request, form)


@csrf_exempt
def datasets(request: HttpRequest) -> HttpResponse:
    """The CSRF check reads the whole upload, so it comes after the check of its size."""
    try:
        check_upload(request)
    except InputError as error:
        return _list_page(request, DatasetForm(), str(error))
    return _list_or_add(request)


def _audit(request: HttpRequest, audit: AuditView) -> dict[str, Any]:
    info, summary, given = audit.data.info, audit.summary(), request.GET
    show = given.get("show", "images")
    entries: Paginator[Any]
    if show in GROUPS:
        entries = Paginator(audit.groups(show), _GROUPS_A_PAGE)
    elif show == "skipped":
        entries = Paginator(audit.data.audit.skipped, _SKIPPED_A_PAGE)
    else:
        images = audit.images(given.get("label", ""), given.get("split", ""))
        show, entries = "images", Paginator(images, _SCENES_A_PAGE if info.boxes else _IMAGES_A_PAGE)
    hues, counts = map(hue_of, range(len(info.classes))), (info.counts[split] for split in SPLITS)
    classes = list(zip(info.classes, hues, summary.classes.values(), *counts, strict=True))
    return {
        "summary": summary,
        "sizes": {split: info.size(split) for split in SPLITS},
        "classes": Paginator(classes, _CLASSES_A_PAGE, orphans=3).get_page(given.get("classes")),
        "boxes": sum(summary.classes.values()) if info.boxes else 0,
        "largest": max(summary.classes.values()),
        "tabs": {name: getattr(summary, name) for name in ("images", "skipped", *GROUPS)},
        "show": show,
        "page": entries.get_page(given.get("page")),
    }


def dataset(request: HttpRequest, dataset_id: int) -> HttpResponse:
    found = get_object_or_404(Dataset, pk=dataset_id)
    try:
        audit = _audit(request, AuditView(found)) if found.info else {}
    except InputError as error:
        raise Http404(str(error)) from None
    context = {
        "dataset": found,
        "job": found.jobs.order_by("id").last(),
        "can_change": can_change(user_of(request), found),
        "searches": found.searches.count(),
    }
    return render(request, "datasets/detail.html", {**context, **audit})


@require_POST
def mirror(request: HttpRequest, dataset_id: int) -> HttpResponse:
    found = get_object_or_404(Dataset, pk=dataset_id)
    try:
        actions.set_mirror(user_of(request), found, request.POST.get("mirror") == "on")
    except InputError as error:
        messages.error(request, str(error))
    return redirect(found)


@require_POST
def delete(request: HttpRequest, dataset_id: int) -> HttpResponse:
    found = get_object_or_404(Dataset, pk=dataset_id)
    try:
        actions.delete(user_of(request), found)
    except InputError as error:
        messages.error(request, str(error))
        return redirect(found)
    messages.success(request, f"{found.name} has been deleted.")
    return redirect("datasets")
