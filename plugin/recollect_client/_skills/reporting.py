import json

from recollect_client._connections import Connection, environment_connection
from recollect_client._credentials import post_as_agent
from recollect_client._files import log_failure

_REQUEST_SECONDS = 15


def report_quietly(url: str, brain: str, report: str) -> None:
    """Be the detached process that tells the Brain what a hook has installed."""
    try:
        connection = environment_connection() or Connection(url, brain)
        post_as_agent(connection, "skills/report", json.loads(report), timeout=_REQUEST_SECONDS)
    except Exception as error:
        log_failure("skills", error)
