"""Generated requests get no 5xx, and every answer fits the OpenAPI document.

For a long run: FUZZ_EXAMPLES=200 FUZZ_SEED=2 make e2e ARGS='-k fuzzing'
"""

import json
import os
import subprocess
import sys
from contextlib import closing

from tests.e2e.network import LoopbackNetwork
from tests.support.postgres import temporary_postgres


def test_no_request_makes_the_server_fail(tmp_path, pytestconfig):
    effort = [os.environ.get("FUZZ_EXAMPLES", "6"), os.environ.get("FUZZ_SEED", "1")]
    with temporary_postgres() as database, closing(LoopbackNetwork()) as network:
        subprocess.run(
            [
                *network.launcher,
                sys.executable,
                "-m",
                "tests.e2e.fuzzing",
                tmp_path,
                database,
                *effort,
            ],
            env={
                "PATH": os.defpath,
                "HOME": str(tmp_path),
                "PYTHONPATH": str(pytestconfig.rootpath),
                "PYTHONHASHSEED": "0",
            },
            cwd=tmp_path,
            check=True,
        )
    report = json.loads((tmp_path / "report.json").read_text())

    assert report["faults"] == {}, f"The server's log is in {tmp_path}."
    # Otherwise it has tested little more than the refusals.
    never_done = [name for name, seen in report["statuses"].items() if "200" not in seen]
    assert len(never_done) < len(report["statuses"]) / 4, never_done
