from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET

from webapp.accounts.access import user_of
from webapp.accounts.models import SignInLink


@login_not_required
@require_GET
def welcome(request: HttpRequest, secret: str) -> HttpResponse:
    if user := SignInLink.redeem(secret):
        login(request, user)
        request.session["by_link"] = True
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used or has expired.")
        return redirect("sign-in")
    return redirect("searches")


def account(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    # A link is also the way back in for someone who has forgotten their password.
    knows_old = user.has_usable_password() and not request.session.get("by_link")
    form = (PasswordChangeForm if knows_old else SetPasswordForm)(user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop("by_link", None)
        messages.success(request, "Your password is saved.")
        return redirect("account")
    return render(request, "accounts/account.html", {"form": form})
