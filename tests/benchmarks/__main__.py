import argparse
from pathlib import Path

from tests.benchmarks import (
    checkpoints,
    claims,
    delivery,
    discover,
    hook,
    importing,
    learning,
    load,
    million,
    newcomer,
    redaction,
    retrieval,
    reversals,
    speed,
    start,
    tools,
)

BENCHMARKS = {
    "learning": learning.run,
    "checkpoints": checkpoints.run,
    "delivery": delivery.run,
    "reversals": reversals.run,
    "redaction": redaction.run,
    "locomo": retrieval.locomo,
    "cosqa": retrieval.cosqa,
    "newcomer": newcomer.run,
    "peer": speed.against_peer,
    "scale": speed.at_scale,
    "million": million.run,
    "claims": claims.run,
    "load": load.run,
    "hook": hook.run,
    "start": start.run,
    "import": importing.run,
    "tools": tools.run,
    "discover": discover.run,
}

parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(BENCHMARKS)}")
parser.add_argument("--data", type=Path, help="the folder that holds the public data sets")
parser.add_argument(
    "--keep",
    type=Path,
    help="a folder for the data of `scale`, `million`, `claims`, `load` and `newcomer`",
)
learning.add_arguments(parser)
checkpoints.add_arguments(parser)
delivery.add_arguments(parser)
start.add_arguments(parser)
load.add_arguments(parser)
million.add_arguments(parser)
options = parser.parse_args()
if unknown := set(options.names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark called {unknown.pop()}")
for name in options.names or BENCHMARKS:
    print(f"\n## {name}", flush=True)
    BENCHMARKS[name](options)
