from drf_spectacular.utils import extend_schema
from rest_framework import parsers, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.datasets.dataset import DatasetInfo
from webapp.accounts.access import user_of
from webapp.api import spec_field
from webapp.datasets.importing import add_dataset
from webapp.datasets.models import Dataset


class DatasetSerializer(serializers.ModelSerializer):
    info = spec_field(DatasetInfo, source="imported", allow_null=True)

    class Meta:
        model = Dataset
        fields = ["id", "name", "is_sample", "status", "error", "info", "created_at"]


class NewDatasetSerializer(serializers.Serializer):
    name = serializers.CharField(required=False, allow_blank=True, max_length=200)
    file = serializers.FileField(required=False)
    path = serializers.CharField(required=False, max_length=4000, help_text="On the server; for administrators only.")


class DatasetViewSet(viewsets.ReadOnlyModelViewSet):
    queryset = Dataset.objects.all()
    serializer_class = DatasetSerializer
    parser_classes = [parsers.MultiPartParser, parsers.JSONParser]

    @extend_schema(request=NewDatasetSerializer, responses={201: DatasetSerializer})
    def create(self, request: Request) -> Response:
        """Upload an archive, or name a path on the server. The import then runs in the background."""
        given = NewDatasetSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        return Response(DatasetSerializer(add_dataset(user_of(request), **given.validated_data)).data, 201)
