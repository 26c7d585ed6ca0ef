"""The API of a search's models."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import Field
from rest_framework import parsers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.architecture.spec import Architecture
from search_engine.detection.spec import AveragePrecision
from search_engine.errors import InputError
from search_engine.latency.spec import Measured
from search_engine.reports.detections import TestScene
from search_engine.reports.mistakes import Confusion, Mistake
from search_engine.reports.view import Row, Score
from search_engine.schema import Spec
from search_engine.training.spec import Curves, FurtherTraining
from webapp.accounts.access import user_of
from webapp.api import page_of, paged
from webapp.datasets.audit import Mapped
from webapp.searches import actions, layer_times, photos, reading, trainings
from webapp.searches.comparing import compare_models
from webapp.searches.detectors import NewDetector, use_as_detector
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


class Layer(Spec):
    name: str
    design: str
    shape: tuple[int, int, int]
    params: int
    macs: int
    time_ms: float | None


class NoteSerializer(serializers.Serializer):
    starred = serializers.BooleanField(required=False)
    note = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class Edit(Spec):
    search: int


class Comparison(Spec):
    """McNemar's exact test on the test split: images that only the other model gets right, and only this one.

    For detectors, the counts are of true boxes, and the test is a paired bootstrap of mAP.
    """

    gained: int
    lost: int
    points: float
    p_value: float


class ModelDetail(Row):
    architecture: Architecture
    measured: Measured | None
    export: ExportStatus | None
    curves: list[Curves]
    trainings: list[Training]
    starred: bool
    note: str
    layers: list[Layer]
    peak_memory_mb: float | None


class TeacherChoice(Spec):
    search: int
    number: int


class NewTraining(FurtherTraining):
    teacher: TeacherChoice | None = None


class Answer(Spec):
    """A detector's has a `box`: x1, y1, x2 and y2 in the pixels of the upright image."""

    label: str
    score: float
    box: tuple[float, float, float, float] | None = Field(default=None, exclude_if=lambda box: box is None)


class Answers(Spec):
    answers: list[Answer]


class PhotoSerializer(serializers.Serializer):
    image = serializers.FileField()


def _training(model: Model) -> Training:
    job = model.training
    assert job
    return Training(
        id=job.pk,
        status=model.status,
        progress=job.progress,
        error=job.failure,
        curves=trainings.curves_of(model)[0],
        score=model.score,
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

    @extend_schema(responses=Row)
    def list(self, request: Request, search_id: str) -> Response:
        return paged(self, reading.view_of(reading.find_search(search_id)).rows)

    @extend_schema(responses=ModelDetail)
    def retrieve(self, request: Request, search_id: int, number: int) -> Response:
        model = find_model(request, search_id, number)
        record = model.candidate.record
        more: dict[str, Any] = {
            "architecture": record.architecture,
            "measured": record.measured,
            "export": export_status(model),
            "starred": model.candidate.starred,
            "note": model.candidate.note,
            "layers": [
                Layer(**dict(zip(Layer.model_fields, (*layer[:-1], time_ms), strict=True)))
                for layer, time_ms in layer_times.timed_layers(model.candidate)[0]
            ],
            "peak_memory_mb": model.candidate.peak_memory_mb,
            "curves": trainings.curves_of(model),
            "trainings": [_training(other) for other in trainings.trainings_of(model.candidate)],
        }
        return Response(ModelDetail(**dict(Row.of(record)), **more).plain())

    @extend_schema(request=NoteSerializer, responses=ModelDetail)
    def partial_update(self, request: Request, search_id: int, number: int) -> Response:
        (given := NoteSerializer(data=request.data)).is_valid(raise_exception=True)
        actions.annotate(user_of(request), find_model(request, search_id, number).candidate, **given.validated_data)
        return self.retrieve(request, search_id, number)

    @extend_schema(request=None, responses={202: None})
    @action(["POST"], detail=True, url_path="time-layers")
    def time_layers(self, request: Request, search_id: int, number: int) -> Response:
        """Have each layer timed. The times appear under `layers`."""
        layer_times.request_times(find_model(request, search_id, number).candidate)
        return Response(status=202)

    @extend_schema(request=Architecture, responses={201: Edit})
    @action(["POST"], detail=True)
    def edit(self, request: Request, search_id: int, number: int) -> Response:
        """Time and train a changed architecture as this search's were. Gives the search that does so."""
        candidate = find_model(request, search_id, number).candidate
        return Response(
            {"search": actions.train_edited(user_of(request), candidate, Architecture.parse(request.data)).pk}, 201
        )

    @extend_schema(
        responses=Comparison, parameters=[OpenApiParameter("model", str, required=True, description="SEARCH-NUMBER")]
    )
    @action(detail=True)
    def compare(self, request: Request, search_id: int, number: int) -> Response:
        _, other = compare_models([find_model(request, search_id, number).key, request.GET.get("model", "")])
        if not other.against_first:
            raise InputError("Both models must have been trained, on the same data.", "model")
        return Response(other.against_first._asdict())

    @extend_schema(request=NewTraining, responses={201: Training})
    @action(["POST"], detail=True)
    def train(self, request: Request, search_id: int, number: int) -> Response:
        """Start a final training. The teacher is a trained model of a search on the same dataset."""
        model, asked, teacher = find_model(request, search_id, number), NewTraining.parse(request.data), None
        if asked.teacher and not (
            teacher := trainings.teachers_for(model.candidate).filter(**dict(asked.teacher)).first()
        ):
            raise InputError("The teacher must be a trained model of a search on the same dataset.", "teacher")
        return Response(_training(trainings.start_training(user_of(request), model, asked, teacher)).plain(), 201)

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

    @extend_schema(responses=AveragePrecision)
    @action(detail=True, url_path="average-precision")
    def average_precision(self, request: Request, search_id: int, number: int) -> Response:
        """A detector's on the test split, by size, and by class in the dataset's order."""
        found = trainings.detections_of(find_model(request, search_id, number))
        return Response(found.score.replace(best_score=found.least_score).plain())

    @extend_schema(responses=page_of(TestScene))
    @action(detail=True)
    def detections(self, request: Request, search_id: int, number: int) -> Response:
        """A detector's boxes on the test images, the worst image first. Each is right, false or missed."""
        found = trainings.detections_of(find_model(request, search_id, number))
        return paged(self, Mapped(found.scene, found.worst_first()))

    @extend_schema(request=NewDetector, responses={201: Edit})
    @action(["POST"], detail=True)
    def detector(self, request: Request, search_id: int, number: int) -> Response:
        """Put it under SSDLite, and train that on a dataset with boxes. Gives the search that does so."""
        model = find_model(request, search_id, number)
        return Response({"search": use_as_detector(user_of(request), model, NewDetector.parse(request.data)).pk}, 201)

    @extend_schema(request=PhotoSerializer, responses=Answers)
    @action(["POST"], detail=True, parser_classes=[parsers.MultiPartParser])
    def predict(self, request: Request, search_id: int, number: int) -> Response:
        _, found = photos.answers_for(find_model(request, search_id, number), request.FILES.get("image"))
        answers = [Answer.parse({"label": label, "score": score, "box": box or None}) for label, score, box in found]
        return Response(Answers(answers=answers).plain())
