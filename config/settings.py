"""Settings of a running installation: the static ones, plus its secret key and database."""

from typing import Any

import dj_database_url

from config import env
from config.launcher.capacity import POOL_SIZE, usable_cores
from config.launcher.home import secret_key, server_home
from config.launcher.postgres import embedded_database_settings
from config.settings_static import *  # noqa: F403
from config.settings_static import MIDDLEWARE

env.load_secret_files()
SECRET_KEY = secret_key()
METRICS_TOKEN = env.metrics_token()
MODELS_DIR = server_home() / "models"
LOCKS_DIR = server_home()

_database: dict[str, Any] = {"CONN_HEALTH_CHECKS": True}
if _url := env.database_url():
    _database |= dj_database_url.parse(_url, conn_health_checks=True)
else:
    _database |= embedded_database_settings()
_database["ENGINE"] = "config.pooling"
_database.setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)

if _role := env.process_role():
    LOGGING_CONFIG = None  # The launcher's children have set it up by now.
    EMBEDDING_GATHER_SECONDS = 1.0
if _role == "worker":
    # Connecting costs more than most jobs do, and each job would connect three times.
    _database["CONN_MAX_AGE"] = 600
if _role == "web":
    EMBEDDING_THREADS = min(2, usable_cores())
    MIDDLEWARE = ["config.middleware.prioritise", *MIDDLEWARE]
    # Only here: the worker's forks would share pooled connections, and read each other's results.
    _database["CONN_HEALTH_CHECKS"] = False  # The backend checks a pool's itself.
    _database["OPTIONS"]["pool"] = {
        "min_size": 2,
        "max_size": POOL_SIZE,
        # While PostgreSQL is down, refuse soon. A longer back-off would outlast its return.
        "timeout": 5,
        "reconnect_timeout": 3,
    }

DATABASES = {"default": _database}
