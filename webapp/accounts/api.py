from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts import actions
from webapp.accounts.access import user_of
from webapp.accounts.models import Token, User


class UserSerializer(serializers.ModelSerializer):
    is_administrator = serializers.BooleanField(source="is_superuser")

    class Meta:
        model = User
        fields = ["id", "username", "is_administrator", "is_active", "last_login"]


class NewUserSerializer(serializers.Serializer):
    username = serializers.CharField()
    is_administrator = serializers.BooleanField(default=False)


class UserChangeSerializer(serializers.Serializer):
    is_administrator = serializers.BooleanField(required=False)
    is_active = serializers.BooleanField(required=False)


class InvitationSerializer(serializers.Serializer):
    user = UserSerializer()
    link = serializers.CharField(help_text="Signs the user in once, within a day.")


class TokenSerializer(serializers.ModelSerializer):
    class Meta:
        model = Token
        fields = ["id", "name", "created_at"]


class NewTokenSerializer(serializers.Serializer):
    token = TokenSerializer()
    secret = serializers.CharField(help_text="Given only this once.")


def _given(serializer: type[serializers.Serializer], request: Request) -> dict:
    given = serializer(data=request.data)
    given.is_valid(raise_exception=True)
    return given.validated_data


def _invitation(request: Request, user: User) -> Response:
    return Response(InvitationSerializer({"user": user, "link": actions.sign_in_link(request, user)}).data, 201)


class UserViewSet(viewsets.ReadOnlyModelViewSet):
    """Only administrators add and change users."""

    queryset = User.objects.order_by("id")
    serializer_class = UserSerializer

    @extend_schema(request=NewUserSerializer, responses={201: InvitationSerializer})
    def create(self, request: Request) -> Response:
        return _invitation(request, actions.add_user(user_of(request), **_given(NewUserSerializer, request)))

    @extend_schema(request=UserChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        user = actions.change_user(user_of(request), self.get_object(), **_given(UserChangeSerializer, request))
        return Response(UserSerializer(user).data)

    @extend_schema(request=None, responses={201: InvitationSerializer})
    @action(["POST"], detail=True)
    def link(self, request: Request, pk: str) -> Response:
        """A new sign-in link, for a forgotten password. The earlier one stops working."""
        return _invitation(request, self.get_object())


class TokenViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet):
    """Your own tokens."""

    queryset = Token.objects.none()  # tells the schema the model
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[Token]:
        return user_of(self.request).tokens.order_by("-id")

    @extend_schema(responses={201: NewTokenSerializer})
    def create(self, request: Request) -> Response:
        token, secret = actions.make_token(user_of(request), **_given(TokenSerializer, request))
        return Response(NewTokenSerializer({"token": token, "secret": secret}).data, 201)
