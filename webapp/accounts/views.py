from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from search_engine.errors import InputError
from webapp.accounts import actions
from webapp.accounts.access import user_of
from webapp.accounts.forms import ChangePasswordForm, TokenForm
from webapp.accounts.models import SignInLink, User
from webapp.accounts.throttle import forgive


@login_not_required
@require_GET
def welcome(request: HttpRequest, secret: str) -> HttpResponse:
    if user := SignInLink.redeem(secret):
        login(request, user)
        request.session["by_link"] = True
        forgive(user.username)
        # The first administrator goes straight to work: each start of the server prints them a new link.
        if not user.has_usable_password() and user != User.administrators().first():
            messages.info(request, "Welcome. Set a password, so that you can sign in again.")
            return redirect("account")
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used or has expired.")
        return redirect("sign-in")
    return redirect("searches")


@never_cache
def account(request: HttpRequest, making_token: bool = False) -> HttpResponse:
    user, posted, secret = user_of(request), request.POST or None, None
    # A link is also the way back in for someone who has forgotten their password.
    knows_old = user.has_usable_password() and not request.session.get("by_link")
    form = (ChangePasswordForm if knows_old else SetPasswordForm)(user, None if making_token else posted)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop("by_link", None)
        messages.success(request, "Your password is saved.")
        return redirect("account")
    token_form = TokenForm(posted if making_token else None)
    if token_form.is_valid():
        try:
            secret, token_form = actions.make_token(user, **token_form.cleaned_data)[1], TokenForm()
        except InputError as error:
            token_form.add_error(error.field, str(error))
    context = {"form": form, "token_form": token_form, "secret": secret, "tokens": user.tokens.order_by("-id")}
    return render(request, "accounts/account.html", context)


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(user_of(request).tokens, pk=token_id)
    token.delete()
    messages.success(request, f"The token “{token}” is revoked.")
    return redirect("account")
