from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from search_engine.datasets.dataset import SPLITS
from search_engine.datasets.dataset import Dataset as StoredDataset
from search_engine.errors import InputError
from webapp.accounts.access import user_of
from webapp.datasets.forms import DatasetForm
from webapp.datasets.importing import add_dataset
from webapp.datasets.models import Dataset
from webapp.files import get_store


def datasets(request: HttpRequest) -> HttpResponse:
    form = DatasetForm(request.POST, request.FILES) if request.method == "POST" else DatasetForm()
    if form.is_valid():
        try:
            return redirect(add_dataset(user_of(request), **form.cleaned_data))
        except InputError as error:
            form.add_error(error.field, str(error))
    return render(request, "datasets/list.html", {"form": form, "datasets": Dataset.objects.all()})


def dataset(request: HttpRequest, dataset_id: int) -> HttpResponse:
    found = get_object_or_404(Dataset, pk=dataset_id)
    context: dict[str, object] = {"dataset": found, "job": found.jobs.order_by("id").last()}
    if info := found.info:
        context["classes"] = list(zip(info.classes, *(info.counts[split] for split in SPLITS), strict=True))
        context["audit"] = StoredDataset(info, get_store()).audit
    return render(request, "datasets/detail.html", context)
