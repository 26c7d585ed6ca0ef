from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm

from webapp.accounts.throttle import password_try


class SignInForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        if self.errors:  # no password is checked then, so passing would wipe the count
            return self.cleaned_data
        with password_try(self.cleaned_data["username"]):
            return super().clean()


class ChangePasswordForm(PasswordChangeForm):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fields["old_password"].widget.attrs.pop("autofocus", None)

    def clean_old_password(self) -> str:
        with password_try(self.user.get_username()):
            return super().clean_old_password()


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", widget=forms.TextInput({"placeholder": "Nightly job"}))


class UserForm(forms.Form):
    username = forms.CharField(label="User name", widget=forms.TextInput({"autocomplete": "off"}))
    is_administrator = forms.BooleanField(required=False, label="Administrator")
