"""The administrators' page of users."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from search_engine.errors import InputError
from webapp.accounts import actions
from webapp.accounts.access import check_administrator, user_of
from webapp.accounts.forms import UserForm
from webapp.accounts.models import User

PAGE_SIZE = 50


def _page(request: HttpRequest, form: UserForm, invited: User | None = None) -> HttpResponse:
    link = invited and actions.sign_in_link(request, invited)
    page = Paginator(User.objects.order_by("-is_active", "username"), PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "accounts/users.html", {"form": form, "page": page, "invited": invited, "link": link})


@never_cache
def users(request: HttpRequest) -> HttpResponse:
    check_administrator(user_of(request))
    form = UserForm(request.POST or None)
    if form.is_valid():
        try:
            return _page(request, UserForm(), actions.add_user(user_of(request), **form.cleaned_data))
        except InputError as error:
            form.add_error(error.field, str(error))
    return _page(request, form)


@never_cache
@require_POST
def link(request: HttpRequest, user_id: int) -> HttpResponse:
    try:
        return _page(request, UserForm(), get_object_or_404(User, pk=user_id))
    except InputError as error:
        messages.error(request, str(error))
        return redirect("users")


@require_POST
def change(request: HttpRequest, user_id: int) -> HttpResponse:
    changes = {name: request.POST[name] == "1" for name in ("is_administrator", "is_active") if name in request.POST}
    try:
        user = actions.change_user(user_of(request), get_object_or_404(User, pk=user_id), **changes)
    except InputError as error:
        messages.error(request, str(error))
        return redirect("users")
    role = "deactivated" if not user.is_active else "an administrator" if user.is_superuser else "a member"
    messages.success(request, f"{user} is now {role}.")
    return redirect("account" if user == request.user and not user.is_superuser else "users")
