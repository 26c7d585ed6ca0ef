"""The Hosts page."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from search_engine.errors import InputError
from webapp.accounts.access import can_change, user_of
from webapp.celery import TRAIN
from webapp.hosts import actions, attaching, reference
from webapp.hosts.models import Host
from webapp.jobs.models import Worker

PAGE_SIZE = 30
_BADGES = {
    "idle": ("done", "Idle"),
    "timing": ("running", "Timing"),
    "offline": ("stopped", "Offline"),
    "new": ("", "Not attached yet"),
    "revoked": ("failed", "Revoked"),
}


class HostForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput({"placeholder": "Raspberry Pi 5"}))


def _is_loopback(url: str) -> bool:
    name = urlsplit(url).hostname or ""
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def _page(request: HttpRequest, form: HostForm, issued: tuple[Host, str] | None = None) -> HttpResponse:
    Host.local()
    page, queues = Paginator(actions.hosts(), PAGE_SIZE).get_page(request.GET.get("page")), actions.queues()
    entries = [
        {
            "host": host,
            "queue": (counts := queues.get(host.pk, {})),
            "badge": _BADGES[actions.state(host, bool(counts.get("running")))],
            "drift": reference.drift_of(host),
            "can_change": can_change(user_of(request), host),
        }
        for host in page
    ]
    context = {"page": page, "entries": entries, "form": form, "reference": reference.TITLE}
    context["trainers"] = Worker.alive().filter(queue=TRAIN).order_by("name")
    if issued:
        line, loopback = attaching.line_to_paste(request, issued[1]), _is_loopback(attaching.server_url(request))
        context |= {"issued": issued[0], "line": line, "loopback": loopback}
    return render(request, "hosts/list.html", context)


@never_cache
def host_list(request: HttpRequest) -> HttpResponse:
    form = HostForm(request.POST or None)
    if form.is_valid():
        try:
            return _page(request, HostForm(), actions.add(user_of(request), form.cleaned_data["name"]))
        except InputError as error:
            form.add_error("name", str(error))
    return _page(request, form)


@never_cache
@require_POST
def act(request: HttpRequest, host_id: int, verb: str) -> HttpResponse:
    user, host = user_of(request), get_object_or_404(Host, pk=host_id)
    try:
        if verb == "token":
            return _page(request, HostForm(), (host, actions.new_token(user, host)))
        if verb == "rename":
            actions.rename(user, host, request.POST.get("name", ""))
        else:
            getattr(actions, verb)(user, host)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("hosts")


urlpatterns = [
    path("", host_list, name="hosts"),
    *(
        path(f"<int:host_id>/{verb}/", act, {"verb": verb}, name=f"host-{verb}")
        for verb in ("rename", "token", "revoke", "delete")
    ),
]
