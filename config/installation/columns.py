"""This app's text columns. `brains.erasure.tables` explains the declarations."""

from brains.erasure.tables import Table
from config.installation.models import Installation

TABLES = [Table(Installation, None, kept="key_fingerprint")]
