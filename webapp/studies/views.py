"""The list of studies, new ones, and their results."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from search_engine.errors import InputError
from search_engine.schema import digest
from search_engine.studies import STUDIES
from search_engine.studies.html import report_html
from search_engine.studies.sections import Section
from webapp.accounts.access import can_change, user_of
from webapp.datasets.importing import sample
from webapp.files import download
from webapp.hosts.models import Host
from webapp.searches.reading import find_search, progress_of
from webapp.searches.trained_models import find_model
from webapp.searches.views import PAGE_SIZE
from webapp.studies import actions, reading
from webapp.studies.forms import StudyForm, named_model
from webapp.studies.models import Study


def study_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(Study.objects.select_related("dataset", "owner"), PAGE_SIZE).get_page(request.GET.get("page"))
    kinds = [{"key": key, "paper": k.paper, "title": k.title, "summary": k.summary} for key, k in STUDIES.items()]
    return render(request, "studies/list.html", {"page": page, "kinds": kinds})


def new_study(request: HttpRequest, key: str) -> HttpResponse:
    if not (kind := STUDIES.get(key)):
        raise Http404("There is no such study.")
    model, initial = named_model(request.GET.get("network", "")), dict[str, Any]()
    if model:
        search, cut_from = model.candidate.search, model.setup.space.pretrained(model.candidate.record.choices)
        initial = {
            "dataset": search.dataset_id,
            "host": search.host_id,
            "cut_from": cut_from,
            **dict(search.config.measure_on),
        }
    initial = {"dataset": sample().pk, "host": Host.local().pk, **initial, **request.GET.dict()}
    form = StudyForm(kind, request.POST or None, request.FILES or None, model=model, initial=initial)
    if form.is_valid():
        try:
            return redirect(
                actions.start(user_of(request), form.cleaned_data["dataset"], form.cleaned_data["host"], form.spec)
            )
        except InputError as error:
            form.refuse(error)
    about = {"paper": kind.paper, "title": kind.title, "summary": kind.summary, "claim": kind.claim}
    return render(request, "studies/new.html", {"form": form, "kind": about})


def _shown(sections: Sequence[Section]) -> dict[str, Any]:
    return {
        "sections": sections,
        "figures": {f"section-{at}": s.figure for at, s in enumerate(sections, 1) if s.figure},
    }


def study_detail(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study.objects.select_related("dataset", "host"), pk=study_id)
    steps = [(name, search, progress_of(search)) for name, search in study.searches.items()]
    stamp = digest([study.status, [(search.revision, progress.activity) for _, search, progress in steps]])
    if request.GET.get("seen") == stamp:
        return HttpResponse(status=204)
    context = {"study": study, "steps": steps, "stamp": stamp, "can_change": can_change(user_of(request), study)}
    return render(request, "studies/detail.html", context | _shown(reading.study_sections(study)))


def report(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    page = report_html(study.name, study.spec.about, reading.study_sections(study))
    return download(page, study.name, "html", "text/html; charset=utf-8")


def study_file(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    return download(study.spec.model_dump_json(indent=2), study.name, "json", "application/json")


@require_POST
def act(request: HttpRequest, study_id: int, verb: str) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    try:
        getattr(actions, verb)(user_of(request), study)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("studies") if verb == "delete" else redirect(study)


def llr_results(request: HttpRequest, search_id: int) -> HttpResponse:
    search = find_search(search_id)
    context = {"back": search, "title": "What LLR-NAS has learned", "waiting": "No MasterNet has been chosen."}
    return render(request, "studies/results.html", context | _shown(reading.search_sections(search)))


def rank(request: HttpRequest, search_id: int, number: int) -> HttpResponse:
    model = find_model(request, search_id, number)
    context = {"back": model, "title": "Which stages can take low-rank blocks"}
    try:
        context |= _shown([reading.rank_section(model)])
    except InputError as error:
        context |= {"waiting": str(error), **_shown([])}
    return render(request, "studies/results.html", context)
