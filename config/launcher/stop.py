"""`recollect stop`: end the launcher, or clear up after one that was killed."""

import signal
from pathlib import Path

from config.launcher.autostart import forget_start, will_autostart
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.files import locked_if_free
from config.launcher.home import server_home
from config.launcher.postgres import stop_unused_database
from config.launcher.presence import running
from config.launcher.processes import signal_and_wait
from config.launcher.state import SERVER_LOCK, clear_state, running_launcher

_PATIENCE_SECONDS = 60


@reports_errors
def stop(*, autostart: bool = True) -> int:
    home = server_home()
    if not autostart:
        forget_start(home)
    launcher = running_launcher(home)
    if launcher and not signal_and_wait([launcher], signal.SIGTERM, _PATIENCE_SECONDS):
        signal_and_wait([launcher], signal.SIGKILL, _PATIENCE_SECONDS)
    with locked_if_free(home / SERVER_LOCK) as is_free:
        if is_free:
            clear_state(home)
            stop_unused_database(home)
        elif not launcher:
            raise LaunchError(
                f"A server that this command cannot see is using {home}. "
                "If it runs in a container, stop it there."
            )
    print("Recollect has stopped." if launcher else _why_nothing_stopped(home))
    if will_autostart(home):
        print(
            "A connected agent will start it again. "
            "To prevent that, run `recollect stop --no-autostart`."
        )
    return 0


def _why_nothing_stopped(home: Path) -> str:
    apart = [f"`recollect {role}`" for role in ("web", "worker") if running(home, role)]
    if not apart:
        return "Recollect is not running."
    return (
        f"Still running: {' and '.join(apart)}. This command stops only `recollect up`, "
        "so use Ctrl-C or your service manager."
    )
