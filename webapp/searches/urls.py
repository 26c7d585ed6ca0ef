from django.urls import URLPattern, URLResolver, include, path

from webapp.searches import comparing, export_views, live_views, model_views, timing_views, views
from webapp.spaces.documents import FORMATS

VERBS = ("stop", "resume", "extend", "cancel", "delete")
search: list[URLPattern | URLResolver] = [
    *live_views.urlpatterns,
    *timing_views.urlpatterns,
    *(path(f"{verb}/", views.act, {"verb": verb}, name=f"search-{verb}") for verb in VERBS),
    path("trials.csv", views.trials_csv, name="search-csv"),
    path("report.html", views.report, name="search-report"),
    *(path(f"search.{kind}", views.search_file, {"file_format": kind}, name=f"search-{kind}") for kind in FORMATS),
    path("models/<int:number>/", include(model_views.urlpatterns + export_views.urlpatterns)),
]
saved = [
    path("", views.new_search, name="saved-search"),
    path("start/", views.start_saved, name="start-saved"),
    path("delete/", views.delete_saved, name="delete-saved"),
    *(path(f"search.{kind}", views.search_file, {"file_format": kind}, name=f"saved-{kind}") for kind in FORMATS),
]
urlpatterns = [
    path("", views.search_list, name="searches"),
    path("searches/import/", views.import_search, name="import-search"),
    path("searches/new/", views.new_search, name="new-search"),
    path("searches/saved/", views.saved_list, name="saved-searches"),
    path("searches/saved/<int:saved_id>/", include(saved)),
    path("searches/reward/", views.reward_curve, name="reward-curve"),
    path("searches/compare/", include(comparing.urlpatterns)),
    path("searches/<int:like_id>/copy/", views.new_search, name="search-copy"),
    path("searches/<int:search_id>/", include(search)),
]
