from typing import Annotated

from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import Field, RootModel
from rest_framework import serializers, views, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.architecture.scaling import Scale
from search_engine.architecture.spec import Architecture
from search_engine.errors import InputError
from search_engine.schema import Spec
from search_engine.studies import AnyStudy
from search_engine.studies.base import GivenNetwork
from search_engine.studies.sections import Section
from search_engine.studies.sliders import Sliders
from webapp.accounts.access import user_of
from webapp.api import spec_field
from webapp.datasets.importing import sample
from webapp.datasets.models import Dataset
from webapp.hosts.models import Host
from webapp.searches.reading import find_search
from webapp.searches.trained_models import find_model
from webapp.studies import actions, reading
from webapp.studies.models import Step, Study

Settings = Annotated[AnyStudy, Field(discriminator="study")]


class StudySettings(RootModel[Settings]):
    pass


class NewStudy(Spec):
    """Without a dataset's id, the sample; without a host's name or id, the server's own machine."""

    settings: Settings
    dataset: int | None = None
    host: int | str | None = None


class Results(Spec):
    sections: list[Section]


class ScaleQuestion(Sliders):
    network: GivenNetwork


class Scaled(Spec):
    scale: Scale
    architecture: Architecture
    params: int
    macs: int


class StepSerializer(serializers.ModelSerializer):
    class Meta:
        model = Step
        fields = ["name", "search"]


class StudySerializer(serializers.ModelSerializer):
    owner = serializers.CharField(source="owner.username", read_only=True)
    settings = spec_field(StudySettings)
    steps = StepSerializer(many=True, read_only=True)

    class Meta:
        model = Study
        fields = ["id", "name", "owner", "dataset", "host", "status", "message", "steps", "settings", "created_at"]


class StudyViewSet(viewsets.ReadOnlyModelViewSet):
    queryset = Study.objects.select_related("owner").prefetch_related("steps")
    serializer_class = StudySerializer
    lookup_value_regex = "[0-9]{1,18}"

    @extend_schema(request=NewStudy, responses={201: StudySerializer})
    def create(self, request: Request) -> Response:
        """Start a study. Its later searches start by themselves."""
        asked = NewStudy.parse(request.data)
        dataset = sample() if asked.dataset is None else Dataset.objects.filter(pk=asked.dataset).first()
        if not dataset:
            raise InputError(f"There is no dataset {asked.dataset}.", "dataset")
        study = actions.start(user_of(request), dataset, Host.named(asked.host), asked.settings)
        return Response(StudySerializer(study).data, 201)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        return Response(StudySerializer(actions.cancel(user_of(request), self.get_object())).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete it with its searches."""
        actions.delete(user_of(request), self.get_object())
        return Response(status=204)

    @extend_schema(responses=Results)
    @action(detail=True)
    def results(self, request: Request, pk: str) -> Response:
        """Its findings, figures and tables so far."""
        return Response(Results(sections=reading.study_sections(self.get_object())).plain())

    @extend_schema(request=ScaleQuestion, responses=Scaled)
    @action(["POST"], detail=False)
    def scale(self, request: Request) -> Response:
        """Scale a preset or an architecture, and count its cost. Nothing is stored."""
        asked = ScaleQuestion.parse(request.data)
        network = asked.scaled(PRESETS[asked.network] if isinstance(asked.network, str) else asked.network)
        cost = count(build_graph(network).layers)._asdict()
        return Response(Scaled(scale=asked.total, architecture=network, **cost).plain())


class LlrView(views.APIView):
    @extend_schema(responses=Results)
    def get(self, request: Request, search_id: int) -> Response:
        """The MasterNet, pseudo-gradients and winners of a search with the strategy `llr`."""
        return Response(Results(sections=reading.search_sections(find_search(search_id))).plain())


class RankView(views.APIView):
    @extend_schema(responses=Section, parameters=[OpenApiParameter("training", int)])
    def get(self, request: Request, search_id: int, number: int) -> Response:
        """The intrinsic rank of each stage of a trained model."""
        return Response(reading.rank_section(find_model(request, search_id, number)).plain())
