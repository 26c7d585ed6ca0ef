"""The API of a search's models."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import parsers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.architecture.spec import Architecture
from search_engine.errors import InputError
from search_engine.latency.spec import Measured
from search_engine.reports.mistakes import Confusion, Mistake
from search_engine.reports.view import Row, Score
from search_engine.schema import Spec
from search_engine.training.spec import Curves, FurtherTraining
from webapp.accounts.access import user_of
from webapp.api import page_of, paged
from webapp.searches import reading, trainings
from webapp.searches.export_api import ExportActions, ExportStatus, export_status
from webapp.searches.models import Candidate
from webapp.searches.trained_models import Model, find_model


class Training(Spec):
    id: int
    status: str
    progress: float
    error: str
    curves: Curves
    score: Score | None


class ModelDetail(Row):
    architecture: Architecture
    measured: Measured | None
    export: ExportStatus | None
    curves: list[Curves]
    trainings: list[Training]


class TeacherChoice(Spec):
    search: int
    number: int


class NewTraining(FurtherTraining):
    teacher: TeacherChoice | None = None


class Answer(Spec):
    label: str
    score: float


class Answers(Spec):
    answers: list[Answer]


class PhotoSerializer(serializers.Serializer):
    image = serializers.FileField()


def _training(model: Model) -> Training:
    job = model.training
    assert job
    score = model.trained and Score.of(model.trained)
    return Training(
        id=job.pk,
        status=model.status,
        progress=job.progress,
        error=job.failure,
        curves=trainings.curves_of(model)[0],
        score=score,
    )


@extend_schema(
    parameters=[
        OpenApiParameter("search_id", int, "path"),
        OpenApiParameter("training", int, description="One of the model's `trainings`, in place of the search's own."),
    ]
)
class ModelViewSet(ExportActions, viewsets.GenericViewSet):
    """Every network that a search has looked at, those that it only timed included."""

    queryset = Candidate.objects.none()
    lookup_field = "number"
    lookup_value_regex = "[0-9]{1,9}"

    @extend_schema(responses=page_of(Row))
    def list(self, request: Request, search_id: str) -> Response:
        return paged(self, reading.view_of(get_object_or_404(reading.searches(), pk=search_id)).rows)

    @extend_schema(responses=ModelDetail)
    def retrieve(self, request: Request, search_id: int, number: int) -> Response:
        model = find_model(request, search_id, number)
        record = model.candidate.record
        more: dict[str, Any] = {
            "architecture": record.architecture,
            "measured": record.measured,
            "export": export_status(model),
            "curves": trainings.curves_of(model),
            "trainings": [_training(other) for other in trainings.trainings_of(model.candidate)],
        }
        return Response(ModelDetail(**dict(Row.of(record)), **more).plain())

    @extend_schema(request=NewTraining, responses={201: Training})
    @action(["POST"], detail=True)
    def train(self, request: Request, search_id: int, number: int) -> Response:
        """Start a final training. The teacher is a trained model of a search on the same dataset."""
        candidate, asked, teacher = (
            find_model(request, search_id, number).candidate,
            NewTraining.parse(request.data),
            None,
        )
        if asked.teacher and not (teacher := trainings.teachers_for(candidate).filter(**dict(asked.teacher)).first()):
            raise InputError("The teacher must be a trained model of a search on the same dataset.", "teacher")
        return Response(_training(trainings.start_training(user_of(request), candidate, asked, teacher)).plain(), 201)

    @extend_schema(request=None, responses=Training)
    @action(["POST"], detail=True)
    def pause(self, request: Request, search_id: int, number: int) -> Response:
        trainings.pause(user_of(request), model := find_model(request, search_id, number), paused=True)
        return Response(_training(model).plain())

    @extend_schema(request=None, responses=Training)
    @action(["POST"], detail=True)
    def resume(self, request: Request, search_id: int, number: int) -> Response:
        trainings.pause(user_of(request), model := find_model(request, search_id, number), paused=False)
        return Response(_training(model).plain())

    @extend_schema(responses=Confusion)
    @action(detail=True)
    def confusion(self, request: Request, search_id: int, number: int) -> Response:
        return Response(trainings.results_of(find_model(request, search_id, number)).confusion.plain())

    @extend_schema(responses=page_of(Mistake))
    @action(detail=True)
    def mistakes(self, request: Request, search_id: int, number: int) -> Response:
        """The test images that it gets wrong."""
        return paged(self, trainings.results_of(find_model(request, search_id, number)).mistakes)

    @extend_schema(request=PhotoSerializer, responses=Answers)
    @action(["POST"], detail=True, parser_classes=[parsers.MultiPartParser])
    def predict(self, request: Request, search_id: int, number: int) -> Response:
        answers = trainings.classify(find_model(request, search_id, number), request.FILES.get("image"))
        return Response(Answers(answers=[Answer(label=label, score=score) for label, score in answers]).plain())
