from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, parsers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.schema import Spec
from search_engine.spaces.builtin import SPACES, Space, builtin_space
from webapp.accounts.access import check_can_change, user_of
from webapp.api import AnyFile, page_of, paged, spec_field
from webapp.spaces import actions, previews
from webapp.spaces.designs import PHOTO, Design
from webapp.spaces.documents import format_asked, gives_document
from webapp.spaces.models import SavedSpace


class ChangedDesign(Design):
    """With the `revision` that it started from, it is refused if the space has been saved since."""

    revision: int | None = None


class BuiltInSpace(Spec):
    """As it is for images of 224 px."""

    summary: str
    space: Space


class SavedSpaceSerializer(serializers.ModelSerializer):
    owner = serializers.CharField(source="owner.username", read_only=True)
    design = spec_field(Design, source="content")
    page = serializers.CharField(source="get_absolute_url", read_only=True)

    class Meta:
        model = SavedSpace
        fields = ["id", "name", "owner", "design", "revision", "page", "updated_at"]


class SpaceFileSerializer(serializers.Serializer):
    file = serializers.FileField(help_text="YAML or JSON: a search file, or a bare space.")


_CREATED: dict[int, Any] = {201: SavedSpaceSerializer}


class SpaceViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    queryset = SavedSpace.objects.select_related("owner")
    serializer_class = SavedSpaceSerializer

    @extend_schema(request=Design, responses=_CREATED)
    def create(self, request: Request) -> Response:
        """Save a space under the name that it holds."""
        return Response(SavedSpaceSerializer(actions.create(user_of(request), Design.parse(request.data))).data, 201)

    @extend_schema(request=ChangedDesign)
    def update(self, request: Request, pk: str) -> Response:
        saved = self.get_object()
        check_can_change(user_of(request), saved)  # before the body is judged
        given = dict(ChangedDesign.parse(request.data))
        revision = given.pop("revision")
        return Response(SavedSpaceSerializer(actions.change(user_of(request), saved, Design(**given), revision)).data)

    def perform_destroy(self, instance: SavedSpace) -> None:
        actions.delete(user_of(self.request), instance)

    @extend_schema(request=None, responses=_CREATED)
    @action(["POST"], detail=True)
    def copy(self, request: Request, pk: str) -> Response:
        return Response(SavedSpaceSerializer(actions.copy(user_of(request), self.get_object())).data, 201)

    @gives_document
    @action(detail=True, content_negotiation_class=AnyFile)
    def export(self, request: Request, pk: str) -> HttpResponse:
        """A search file that holds only the space. Locked stages have only their reference."""
        return actions.export(self.get_object().space, format_asked(request))

    @extend_schema(request=SpaceFileSerializer, responses=_CREATED)
    @action(["POST"], detail=False, url_path="import", parser_classes=[parsers.MultiPartParser])
    def import_file(self, request: Request) -> Response:
        given = SpaceFileSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        return Response(SavedSpaceSerializer(actions.import_file(user_of(request), **given.validated_data)).data, 201)

    @extend_schema(responses=page_of(BuiltInSpace))
    @action(detail=False, url_path="built-in")
    def built_in(self, request: Request) -> Response:
        entries = SPACES.items()
        return paged(self, [BuiltInSpace(summary=e.summary, space=builtin_space(name, PHOTO)) for name, e in entries])

    @extend_schema(request=previews.PreviewQuestion, responses=previews.PreviewAnswer)
    @action(["POST"], detail=False)
    def preview(self, request: Request) -> Response:
        """A space's size and the spread of its costs. Nothing is saved."""
        return Response(previews.answer(previews.PreviewQuestion.parse(request.data)).plain())
