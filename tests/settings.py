from config.settings_static import *  # noqa: F403

# conftest.py fills in the address of the cluster that it starts.
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "recollect"}}
ALLOWED_HOSTS = ["testserver", "127.0.0.1", "localhost"]
PUBLIC_URL = "http://testserver"
EMBEDDING_MODEL = "off"
EMBEDDING_URL = EMBEDDING_KEY = EMBEDDING_QUERY_PREFIX = EMBEDDING_PASSAGE_PREFIX = ""
QUIET_SECONDS = 30
SSO_PROVIDERS = []
SSO_ALLOWED_DOMAINS = []
SSO_ONLY = False
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client would index every static file.
WHITENOISE_AUTOREFRESH = True
