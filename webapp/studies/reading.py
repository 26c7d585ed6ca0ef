"""Results as the pages and the API show them."""

from safetensors.numpy import load_file

from search_engine.studies.base import Run
from search_engine.studies.llr import llr_sections
from search_engine.studies.rank import intrinsic_rank
from search_engine.studies.sections import Section
from webapp.files import get_store
from webapp.searches.models import Search
from webapp.searches.reading import view_of
from webapp.searches.trained_models import Model
from webapp.studies.models import Study


def study_sections(study: Study) -> list[Section]:
    runs = {name: Run(search.pk, view_of(search)) for name, search in study.searches.items()}
    return list(study.spec.sections(runs)) if runs else []


def search_sections(search: Search) -> list[Section]:
    return list(llr_sections(Run(search.pk, view_of(search))))


def rank_section(model: Model) -> Section:
    return intrinsic_rank(
        model.candidate.record.architecture, load_file(get_store().path(model.with_weights().weights))
    )
