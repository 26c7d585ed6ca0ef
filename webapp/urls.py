from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView
from rest_framework.routers import DefaultRouter

from webapp.accounts.api import TokenViewSet, UserViewSet
from webapp.api import no_such_route
from webapp.datasets.api import DatasetViewSet
from webapp.health import healthz
from webapp.hosts.api import HostViewSet
from webapp.searches.api import SearchViewSet
from webapp.searches.model_api import ModelViewSet
from webapp.searches.saved_api import SavedSearchViewSet
from webapp.searches.timing_api import OwnModelViewSet, TimingViewSet
from webapp.spaces.api import SpaceViewSet
from webapp.studies.api import StudyViewSet

router = DefaultRouter()
router.include_format_suffixes = False
router.register("datasets", DatasetViewSet, "api-dataset")
router.register("searches", SearchViewSet, "api-search")
router.register(r"searches/(?P<search_id>[0-9]{1,18})/models", ModelViewSet, "api-model")
router.register(r"searches/(?P<search_id>[0-9]{1,18})/timings", TimingViewSet, "api-timing")
router.register(r"searches/(?P<search_id>[0-9]{1,18})/own-models", OwnModelViewSet, "api-own-model")
router.register("saved-searches", SavedSearchViewSet, "api-saved-search")
router.register("hosts", HostViewSet, "api-host")
router.register("spaces", SpaceViewSet, "api-space")
router.register("studies", StudyViewSet, "api-study")
router.register("users", UserViewSet, "api-user")
router.register("tokens", TokenViewSet, "api-token")

urlpatterns = [
    path("", include("webapp.searches.urls")),
    path("", include("webapp.accounts.urls")),
    path("datasets/", include("webapp.datasets.urls")),
    path("spaces/", include("webapp.spaces.urls")),
    path("hosts/", include("webapp.hosts.views")),
    path("agent/", include("webapp.hosts.urls")),
    path("", include("webapp.studies.urls")),
    path("healthz", healthz),
    path("api/", include(router.urls)),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs/", SpectacularSwaggerView.as_view(), name="api-docs"),
    re_path(r"^api/[\s\S]*/$", no_such_route),
]
