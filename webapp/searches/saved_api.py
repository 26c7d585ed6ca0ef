from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.search.config import SearchConfig
from webapp.accounts.access import check_can_change, user_of
from webapp.api import AnyFile, spec_field
from webapp.searches import plans
from webapp.searches.api import SearchSerializer
from webapp.searches.models import SavedSearch
from webapp.spaces.documents import format_asked, gives_document


class SavedSearchSerializer(serializers.ModelSerializer):
    owner = serializers.CharField(source="owner.username", read_only=True)
    settings = spec_field(SearchConfig)

    class Meta:
        model = SavedSearch
        fields = ["id", "name", "owner", "dataset", "host", "settings", "updated_at"]


class SavedSearchViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    """Searches that are kept without being started."""

    queryset = SavedSearch.objects.select_related("owner", "dataset", "host")
    serializer_class = SavedSearchSerializer

    @extend_schema(request=plans.NewSearch, responses={201: SavedSearchSerializer})
    def create(self, request: Request) -> Response:
        return Response(SavedSearchSerializer(plans.save(user_of(request), plans.from_request(request.data))).data, 201)

    @extend_schema(request=plans.NewSearch)
    def update(self, request: Request, pk: str) -> Response:
        user, saved = user_of(request), self.get_object()
        check_can_change(user, saved)  # before the body is judged
        return Response(SavedSearchSerializer(plans.save(user, plans.from_request(request.data), saved)).data)

    def perform_destroy(self, instance: SavedSearch) -> None:
        plans.delete(user_of(self.request), instance)

    @extend_schema(request=None, responses={201: SearchSerializer})
    @action(["POST"], detail=True)
    def start(self, request: Request, pk: str) -> Response:
        """Start a search of your own with these settings."""
        return Response(SearchSerializer(plans.start(user_of(request), plans.from_saved(self.get_object()))).data, 201)

    @gives_document
    @action(detail=True, content_negotiation_class=AnyFile)
    def export(self, request: Request, pk: str) -> HttpResponse:
        return plans.search_file(self.get_object(), format_asked(request))
