"""Django's and Celery's settings. docs/server.md lists the environment variables."""

import os
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import dj_database_url

from webapp.home import Home, whole_number

HOME = Home.current()
STORE_ROOT = HOME.folder("files")
STORAGE_URL = os.environ.get("STORAGE_URL", "").rstrip("/")
CACHE_GB = whole_number("ARCHSCOUT_CACHE_GB", 20)
TRAINERS = whole_number("ARCHSCOUT_TRAINERS", None)
FRONTEND = Path(str(files("frontend")))

DEBUG = False
SECRET_KEY = os.environ.get("ARCHSCOUT_SECRET_KEY") or HOME.secret("django")
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    *os.environ.get("ARCHSCOUT_ALLOWED_HOSTS", "").replace(",", " ").split(),
]
if PUBLIC_URL := os.environ.get("ARCHSCOUT_URL", "").rstrip("/"):
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST, SECURE_HSTS_SECONDS = urlsplit(PUBLIC_URL).netloc, 30 * 24 * 3600
    # Health checks, the local agent and scripts on the server itself call from behind the proxy.
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^agent/", "^api/"]
    # HSTS for subdomains, and its preloading, are for the domain's owner to decide.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "webapp.accounts",
    "webapp.datasets",
    "webapp.hosts",
    "webapp.networks",
    "webapp.spaces",
    "webapp.searches",
    "webapp.studies",
    "webapp.jobs",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "webapp.accounts.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "webapp.files.ExplainStoreTrouble",
]
ROOT_URLCONF = "webapp.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [FRONTEND / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "webapp.filters",
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
USE_I18N = False
TIME_ZONE = "UTC"

DATABASES = {
    "default": dj_database_url.parse(
        os.environ.get("DATABASE_URL") or HOME.database_url, conn_max_age=600, conn_health_checks=True
    )
}
# A connection whose other end is gone fails within a minute, and is made again.
_GIVE_UP = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 5, "tcp_user_timeout": 40_000}
DATABASES["default"]["OPTIONS"] = _GIVE_UP | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
LOGIN_URL, LOGIN_REDIRECT_URL, LOGOUT_REDIRECT_URL = "sign-in", "searches", "sign-in"
# Browsers share cookies between ports, so Django's usual names would clash with other local apps.
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "archscout_session", "archscout_csrf"

# Served from where the packages keep them, so there is no collecting step.
STATIC_URL = "/static/"
STATICFILES_DIRS = [FRONTEND / "static", ("plotly", str(files("plotly") / "package_data"))]
WHITENOISE_USE_FINDERS = True
FILE_UPLOAD_TEMP_DIR = HOME.folder("uploads")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "webapp.accounts.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["webapp.api_schema.TypedJson"],
    "DEFAULT_PAGINATION_CLASS": "webapp.api.Pages",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "webapp.api.handle_error",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Archscout",
    "VERSION": version("archscout"),
    "OAS_VERSION": "3.1.0",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SERVE_INCLUDE_SCHEMA": False,
    "POSTPROCESSING_HOOKS": ["webapp.api_schema.complete_schema"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

CELERY_BROKER_URL = os.environ.get("BROKER_URL") or f"redis+socket://{HOME.broker_socket}"
CELERY_IMPORTS = ["webapp.jobs.worker"]
CELERY_TASK_IGNORE_RESULT = True
# The sweeper sends again what was not delivered, so a request never waits for a broker that is down.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 5, "socket_timeout": 20}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
# Celery would otherwise open a new connection to Postgres for every task.
CELERY_DB_REUSE_MAX = 1000
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
