import json
import subprocess
import sys

from config.launcher.home import open_output, trim_output

MEGABYTE = 1024 * 1024


def logging_process(home, script):
    """Return the entries on stderr of a process that logs as `recollect worker` does."""
    start = (
        "import logging, pathlib, sys; from config.monitoring import logs\n"
        "logs._FILE_BYTES = 2000; logs.start_logging(pathlib.Path(sys.argv[1]), 'worker', "
        "logs.Console.JSON); logs.log_stray_output()\n"
    )
    command = [sys.executable, "-c", start + script, home]
    stderr = subprocess.run(command, capture_output=True, text=True, env={}).stderr
    return [json.loads(line) for line in stderr.splitlines()]


def test_the_log_rotates_and_stays_private(tmp_path):
    logging_process(tmp_path, "for n in range(200): logging.getLogger('memory').info('%s', n)")
    files = sorted((tmp_path / "logs").glob("server.jsonl*"))
    assert [file.suffix for file in files] == [".jsonl", ".1", ".2", ".3", ".4"]
    assert all(file.stat().st_size < 2200 for file in files)
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert json.loads(files[0].read_text().splitlines()[-1])["message"] == "199"


def test_libraries_and_crashes_cannot_quote_anything(tmp_path):
    script = """
import multiprocessing, threading, warnings, pydantic
def fail(): pydantic.TypeAdapter(int).validate_python("KESTREL")
logging.getLogger("httpx2").warning("GET /?key=KESTREL", extra={"fields": {"a": "KESTREL"}})
logging.getLogger("psycopg.pool").warning("discarding: %s", ValueError("KESTREL"))
warnings.warn("KESTREL")
for kind in threading.Thread, multiprocessing.get_context("fork").Process:
    task = kind(target=fail); task.start(); task.join()
fail()
"""
    entries = logging_process(tmp_path, script)
    assert "KESTREL" not in str(entries)
    assert [entry["logger"] for entry in entries[:3]] == ["httpx2", "psycopg.pool", "py.warnings"]
    assert entries[1]["message"] == "discarding: ValueError"
    crashes = [entry["error"]["type"].rpartition(".")[2] for entry in entries[3:]]
    assert crashes == ["ValidationError"] * 3


def test_output_is_trimmed_under_its_writer(tmp_path):
    path = tmp_path / "server.log"
    with open_output(path) as writer:
        writer.write(b"x" * 6 * MEGABYTE + b"last")
        writer.flush()
        trim_output(path)
        writer.write(b"next")
    trim_output(path)
    older = (tmp_path / "server.log.1").read_bytes()
    assert (path.read_bytes(), len(older), older[-4:]) == (b"next", 5 * MEGABYTE, b"last")
