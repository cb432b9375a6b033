#!/usr/bin/env python
"""Django's management commands, with the embedded database started where one needs it."""

import sys

from config.launcher.manage import manage

if __name__ == "__main__":
    sys.exit(manage(sys.argv))
