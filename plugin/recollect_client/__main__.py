"""The entry point for `python -m recollect_client`, and for the hosts' hooks."""

import os
import sys

if not __package__:
    # Hosts run this file by its path in isolated mode, which ignores PYTHONPATH and the user's
    # site-packages. The package may be installed in either.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

from recollect_client.cli import main

sys.exit(main())
