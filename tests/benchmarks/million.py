"""Recall, the portal and the largest jobs in a Brain of a million passages, beside one of 100,000.

The 100,000 are those of `scale`, imported and embedded by the server. The other 900,000 are loaded
in bulk. Each is the first half of one of those passages and the second half of another, chosen at
random. Its postings are those of its text, and its vector is the normalised sum of the two real
ones. So the vocabulary does not grow, and every term is ten times as common. The indexes are then
built anew.

Everything runs on copies. Once recall is timed, both get a year of claims, receipts and audit
events: see `add_history`.
"""

import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median

from config.launcher.postgres import embedded_cluster
from tests.benchmarks.bulk import add_history, add_passages, copy_home, database_of
from tests.benchmarks.memory_use import megabytes
from tests.benchmarks.speed import (
    SIZES,
    fill,
    in_milliseconds,
    short_and_long_prompts,
    stored_and_spare_sentences,
    timed,
)
from tests.benchmarks.stack import Brain, running_stack
from tests.plugin.browser import Browser
from tests.support.postgres import url_of
from tests.support.server import RECOLLECT, RunningServer, remove_database

SMALL, LARGE = SIZES[-1], 1_000_000
PARTS = ("recall", "pages", "erase", "backup", "delete")
SLUG = "scale"
SECRET = "heron-7731-quartz"
VISITS = 3
PAGES = [
    *(f"/brains/{SLUG}/{page}" for page in ("", "search/?q=parse+a+date", "sources/", "claims/")),
    *(f"/brains/{SLUG}/{page}/" for page in ("review", "wiki", "topics", "activity", "usage")),
    *(f"/brains/{SLUG}/{page}/" for page in ("sources/indexed", "embeddings")),
    "/admin/",
    *(f"/admin/memory/{model}/" for model in ("source", "passage", "claim")),
    "/admin/brains/auditevent/",
]


def add_arguments(parser):
    parser.add_argument(
        "--parts",
        nargs="*",
        choices=PARTS,
        default=PARTS,
        help="what `million` times. With none, it only makes the data for --keep",
    )


def run(options):
    prompts = {}
    if "recall" in options.parts:
        prompts = short_and_long_prompts(options.data, stored_and_spare_sentences(spare=2000)[1])
    with small_brain(options.keep) as (small, scratch), ExitStack() as stack:
        large = small.with_name(str(LARGE))
        if not options.keep:
            stack.callback(remove_database, large)
        if not large.exists():
            grow(small, large, by=LARGE - SMALL)
        if options.parts:
            servers = [stack.enter_context(running_copy(home, scratch)) for home in (small, large)]
            measure(servers, options.parts, prompts)


@contextmanager
def small_brain(keep):
    """Yield the data folder of the 100,000 passages, filled if need be, and a scratch folder."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        home = (keep or scratch).resolve() / str(SMALL)
        if not keep:
            stack.callback(remove_database, home)
        if not home.exists():
            with running_stack(home) as server:
                fill(server, stored_and_spare_sentences(spare=0)[0])
        yield home, scratch


def grow(small, large, *, by):
    """Make the large data folder aside, so that an interrupted run keeps none that is half made."""
    draft, began = large.with_suffix(".draft"), time.perf_counter()
    if draft.exists():
        raise SystemExit(f"An earlier run left {draft}. Delete it, and the database that it names.")
    copy_home(small, draft)
    with database_of(draft) as db:
        add_passages(db, by)
    draft.rename(large)
    print(f"Loaded {by:,} more passages in {time.perf_counter() - began:.0f} s", flush=True)


@contextmanager
def running_copy(original, scratch):
    home = scratch / f"copy-of-{original.name}"
    try:
        copy_home(original, home)
        # Reached by its URL, an older database is migrated without first being backed up.
        external = {"DATABASE_URL": url_of(embedded_cluster(home))}
        with database_of(home), closing(RunningServer(home, env=external, keeps_data=True)) as idle:
            idle.manage("migrate")
        with running_stack(home) as server:
            yield server
    finally:
        remove_database(home)


def measure(servers, parts, prompts):
    brains = [Brain(server, SLUG, server.owner_username) for server in servers]
    for name, queries in prompts.items():
        _time_recall(brains, name, queries)
    _row("Passages with a vector", [f"{brain('index.status')['done']:,}" for brain in brains])
    _row("Database", [f"{_database_bytes(server) / 1e6:,.0f} MB" for server in servers])
    _report_memory(servers)
    if set(parts) == {"recall"}:
        return
    for server, brain in zip(servers, brains, strict=True):
        _add_history(server, brain)
    browsers = [Browser(each.url, each.owner_username, each.owner_password) for each in servers]
    for page in PAGES if "pages" in parts else ():
        _times(page, [_visit(browser, page) for browser in browsers])
    if "erase" in parts:
        _times("Previewing a string's erasure", [_erase(brain, preview=True) for brain in brains])
        _times("Erasing it", [_erase(brain, preview=False) for brain in brains])
    if "backup" in parts:
        seconds, sizes = zip(*(_back_up(server) for server in servers), strict=True)
        _times("A backup", seconds)
        _row("Its size", [f"{size / 1e6:,.0f} MB" for size in sizes])
    if "delete" in parts:
        closed, gone = zip(*map(_delete, servers, browsers), strict=True)
        _times("Deleting the Brain: the request", closed)
        _times("Until its last row is gone", gone)
    _report_memory(servers)


def _time_recall(brains, name, queries):
    """The two take turns, query by query, so that both meet the same machine."""
    times = [[timed(brain, "memory.recall", query=q)[1] for brain in brains] for q in queries]
    small, large = zip(*times, strict=True)
    print(name)
    print(f"  {SMALL:,}: {in_milliseconds(small)}")
    print(f"  {LARGE:,}: {in_milliseconds(large)}")
    print(f"  Ratio of the medians: {median(large) / median(small):.2f}", flush=True)


def _database_bytes(server):
    with database_of(server.home) as db:
        return db.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def _report_memory(servers):
    _row("Memory of the whole stack (PSS)", [f"{megabytes(s.process.pid):.0f} MB" for s in servers])


def _add_history(server, brain):
    """Store one row of each kind through the API, and then many like it."""
    claim = f"The key of the staging queue is {SECRET}."
    source = brain("source.import", title="Keys", text=claim)["id"]
    brain("memory.contribute", text=claim, evidence=[{"source": source, "quote": claim}])
    task = brain("workspace.start_task")["id"]
    server.wait_until_idle()
    brain("memory.recall", query=SECRET, task=task, limit=1)
    with database_of(server.home) as db:
        add_history(db)


def _visit(browser, page):
    return median(timed(browser.open, browser.url + page)[1] for _ in range(VISITS))


def _erase(brain, *, preview):
    counts, seconds = timed(brain, "memory.erase_text", text=SECRET, preview=preview)
    assert counts["passages"] == 1, counts
    return seconds


def _back_up(server):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "million.backup")
        command = [RECOLLECT, "backup", file]
        _, seconds = timed(subprocess.run, command, env=server.env, check=True, capture_output=True)
        return seconds, file.stat().st_size


def _delete(server, browser):
    with database_of(server.home) as db:
        [(key,)] = db.execute("SELECT id FROM brains_brain WHERE slug = %s", [SLUG])
        began = time.perf_counter()
        browser.submit(f"{server.url}/admin/brains/brain/{key}/delete/", post="yes")
        closed = time.perf_counter() - began
        while db.execute("SELECT FROM brains_brain WHERE id = %s", [key]).rowcount:
            assert time.perf_counter() < began + 3600, server.output
            time.sleep(0.5)
        return closed, time.perf_counter() - began


def _times(label, seconds):
    cells = [f"{each * 1000:.0f} ms" if each < 1 else f"{each:.1f} s" for each in seconds]
    _row(label, [*cells, f"x {seconds[1] / seconds[0]:.1f}"])


def _row(label, cells):
    print(f"{label:<42}", *(f"{cell:>10}" for cell in cells), flush=True)
