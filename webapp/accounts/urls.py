from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from webapp.accounts import views

urlpatterns = [
    path("welcome/<slug:secret>/", views.welcome, name="welcome"),
    path("sign-in/", LoginView.as_view(template_name="accounts/sign_in.html"), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("account/", views.account, name="account"),
]
