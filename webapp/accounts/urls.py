from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from webapp.accounts import user_views, views
from webapp.accounts.forms import SignInForm

urlpatterns = [
    path("welcome/<slug:secret>/", views.welcome, name="welcome"),
    path("sign-in/", LoginView.as_view(template_name="accounts/sign_in.html", form_class=SignInForm), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("account/", views.account, name="account"),
    path("account/tokens/", views.account, {"making_token": True}, name="make-token"),
    path("account/tokens/<int:token_id>/revoke/", views.revoke_token, name="revoke-token"),
    path("users/", user_views.users, name="users"),
    path("users/<int:user_id>/", user_views.change, name="change-user"),
    path("users/<int:user_id>/link/", user_views.link, name="user-link"),
]
