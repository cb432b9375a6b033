"""The settings that need no data folder and no database, so that linters can load them.

`config.settings` completes them for a running installation.
"""

import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext

from config import env

# Lets annotations such as ModelAdmin[Brain] be evaluated at run time.
django_stubs_ext.monkeypatch()

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates and static files inside this package; a checkout, beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TRUSTED_PROXIES = env.trusted_proxies()
PUBLIC_URL = env.public_url()
METRICS_TOKEN = ""
DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
EMBEDDING_MODEL = env.embedding_model() or DEFAULT_EMBEDDING_MODEL
EMBEDDING_URL = env.embedding_url()
EMBEDDING_KEY = env.embedding_key()
EMBEDDING_QUERY_PREFIX, EMBEDDING_PASSAGE_PREFIX = env.embedding_prefixes()
EMBEDDING_TIMEOUT_MS = env.embedding_timeout_ms()
# Jobs already run side by side, so more threads would only contend for the cores.
EMBEDDING_THREADS = 1
# While writes keep coming, one job waits this long and embeds them together.
EMBEDDING_GATHER_SECONDS = 0.0
MODELS_DIR: Path | None = None
# For the locks that the processes of one machine share.
LOCKS_DIR = Path(tempfile.gettempdir())
# When the environment was read. Where machines disagree on the model, the later start wins.
STARTED_AT = datetime.now(UTC)
QUIET_SECONDS = env.quiet_seconds()
RATE_LIMIT = env.rate_limit()
_OWN_APPS = ("memory", "skills", "coordination", "tools", "runners", "brains")
TEXT_COLUMNS = [f"{app}.columns.TABLES" for app in (*_OWN_APPS, "config.installation")]
# Each ends what its app gave a user or a team in a Brain that they have left.
ACCESS_ENDERS = [
    "tools.groups.services.end_rights",
    "tools.connections.accounts.end_accounts_in",
    "skills.consent.end_opt_ins",
    "memory.wiki.upkeep.services.end_ownership",
]
# In order: an eraser may add to what the next one has to erase.
ERASERS = [
    "tools.eraser.erase_from_tools",
    "memory.erasure.eraser.erase_from_memory",
    "skills.eraser.erase_from_skills",
    "coordination.eraser.erase_from_coordination",
    "brains.erasure.services.erase_from_brains",
]
# Deleting a Brain empties these tables in batches, in this order, and then deletes all the rest.
DELETED_FIRST = [
    "memory.ModelPolicy",  # So that nothing more is sent to a model.
    "tools.Call",
    "memory.Claim",
    "memory.Passage",
    "memory.File",
    "memory.Source",
    "memory.Delivery",
    "brains.Task",
    "skills.Skill",  # Their revisions protect the repositories that they name.
]
# Each moves its app's rows from a repository that is merged to the one that stays.
REPOSITORY_MERGERS = [
    "tools.calls.services.move_calls",
    "memory.merging.move_memory",
    "skills.services.move_skills",
    "coordination.sessions.move_presences",
]

DEBUG = False
SECRET_KEY = "static-checks-only"
DATABASES: dict[str, Any] = {}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ROOT_URLCONF = "config.urls"
TIME_ZONE = "UTC"
USE_I18N = False

ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", urlsplit(PUBLIC_URL).hostname or ""]
CSRF_FAILURE_VIEW = "config.middleware.csrf_failure"
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https://")
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE
SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
# Probes and clients on the machine itself speak plain HTTP. Nor would it help to redirect a call
# whose token is already sent.
SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^api/"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if SESSION_COOKIE_SECURE else 0
# HSTS for subdomains and its preloading bind sites that are not ours, and for years.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
# Cookies ignore ports, and developers run other Django sites on the same host.
SESSION_COOKIE_NAME = "recollect_session"
SESSION_ENGINE = "brains.sso.sessions"
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FILES = 1000

INSTALLED_APPS = [
    "config.apps.ConsoleConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.idp.oidc",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.github",
    "allauth.socialaccount.providers.google",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "django_q",
    "guardian",
    "rest_framework",
    "brains",
    "memory",
    "skills",
    "coordination",
    "tools",
    "runners",
    "config.backups",
    "config.exports",
    "config.installation",
]

MIDDLEWARE = [
    "config.monitoring.requests.name_request",
    "config.middleware.behind_proxy",
    "django.middleware.security.SecurityMiddleware",
    "config.middleware.api",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    # Last. It is only synchronous, so Django runs all of the above in one thread.
    "config.middleware.PortalMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["brains.templatetags.portal"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "brains.core.portal.sidebar",
                "config.inbox.views.sidebar_count",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
# Serving from the packages spares every installation a collectstatic step.
WHITENOISE_USE_FINDERS = True

CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "recollect_cache",
        # It holds the counts of failed sign-ins, which a full cache would forget.
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    # The worker writes its statistics twice a second; they are not worth a database write.
    "process": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

AUTHENTICATION_BACKENDS = [
    "allauth.account.auth_backends.AuthenticationBackend",
    "guardian.backends.ObjectPermissionBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "brains.sso.adapters.AccountAdapter"
ACCOUNT_DEFAULT_HTTP_PROTOCOL = "https" if SESSION_COOKIE_SECURE else "http"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*", "password2*"]
ANONYMOUS_USER_NAME = None
MFA_ADAPTER = "brains.sso.adapters.SecondFactorAdapter"
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_ISSUER = "Recollect"
MFA_TOTP_TOLERANCE = 1
SOCIALACCOUNT_ADAPTER = "brains.sso.adapters.ProviderAdapter"
SOCIALACCOUNT_QUERY_EMAIL = True
SOCIALACCOUNT_PROVIDERS = {
    kind: {"OAUTH_PKCE_ENABLED": True} for kind in ("github", "google", "openid_connect")
}
SSO_PROVIDERS = env.sso_providers()
SSO_ALLOWED_DOMAINS = env.sso_allowed_domains()
SSO_ONLY = env.sso_only()

IDP_OIDC_ADAPTER = "brains.oauth.clients.ClientAdapter"
IDP_OIDC_AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]
IDP_OIDC_AUTHORIZATION_CODE_EXPIRES_IN = 5 * 60
IDP_OIDC_REFRESH_TOKEN_EXPIRES_IN = 30 * 24 * 3600
IDP_OIDC_DCR_ENABLED = True
IDP_OIDC_DCR_REQUIRES_INITIAL_ACCESS_TOKEN = False
IDP_OIDC_RATE_LIMITS = False  # `brains.oauth` has its own.
# The consent page decides what a client may do. Without "openid", nothing needs a signing key.
IDP_OIDC_SCOPE_CHOICES = ["brain", "offline_access"]
IDP_OIDC_DEFAULT_SCOPES = ["brain"]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["config.api.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["config.api.parsing.JSONBodyParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "config.api.parsing.AlwaysJSON",
    "EXCEPTION_HANDLER": "config.api.errors.handle_exception",
    "NUM_PROXIES": 0,
}

Q_CLUSTER = {
    "name": "recollect",
    "label": "Jobs",
    "orm": "default",
    "cache": "process",
    "workers": env.job_workers() or 2,
    "timeout": 300,
    "retry": 600,
    "max_attempts": 3,
    "catch_up": False,
    # With a limit, each job that ends would load all finished ones. The sweep deletes them.
    "save_limit": 0,
    # A new fork has to load the embedding model, and a busy team causes 500 jobs in a minute.
    "recycle": 50_000,
    "log_level": "WARNING",
}

# For management commands. `config.monitoring.logs` has the servers'.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "config.monitoring.logs.PlainFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # A refused request is the caller's problem, not the operator's.
        "django.request": {"level": "ERROR"},
        "huggingface_hub": {"level": "ERROR"},
    },
}
