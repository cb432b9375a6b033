import sys

from recollect_client.cli import main

sys.exit(main())
