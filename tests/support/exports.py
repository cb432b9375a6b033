"""A Brain with something of every kind in it, and the two commands."""

import json
import re
from io import StringIO
from zipfile import ZipFile

from django.contrib.auth.models import User
from django.core.management import call_command

from brains.access import personal_brain_of
from brains.models import Role
from runners.example.replay import fill_example_brain
from tests.support.people import Person
from tests.support.sessions import A_FIX, SHOP, HostSession, fetched, prompt, run_jobs
from tests.support.trees import snapshot

ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
PRIVATE = "My interview at Globex is on Friday"
WITHDRAWN = "We decided to use MongoDB for invoices."
SKILL = "---\nname: release\ndescription: Cut a release.\n---\nTag it, then {}.\n"


def manage(*arguments):
    call_command(*map(str, arguments), stdout=(output := StringIO()))
    return output.getvalue()


def files_in(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name).decode(errors="replace") for name in archive.namelist()}


def records_in(files, name):
    return [json.loads(line) for line in files[f"records/{name}.jsonl"].split("\n") if line]


def number_ids(text):
    """Each id as the order of its first appearance."""
    seen = {}
    return re.sub(ID, lambda found: f"<{seen.setdefault(found[0], len(seen))}>", text)


def add_people(brain):
    return Person("ana", brain, Role.MANAGER), Person("ben", brain, Role.WRITER)


def fill_rich_brain():
    """The demo, and what a team would do to it. Returns its manager and a writer."""
    user = User.objects.create(username="ana")
    personal_brain_of(user)
    ana, ben = add_people(fill_example_brain(user))
    curate(ana, ben)
    return ana, ben


def curate(ana, ben):
    ana.api("policy.set_capture", excluded_paths=["customers/"], retention_days=36_500)
    ana.api("policy.set_model", model="small", may_send=["prompts"], daily_tokens=50_000)
    ana.api("policy.set_learning", checkpoints=False, review_findings=True)
    ana.api("policy.set_budgets", prompt_bytes=1200)
    ana.api("policy.set_recall", threshold=0.4)
    HostSession(ben.agent, branch="totals").play(
        prompt(f"{PRIVATE}.\nRemember: refunds need two approvals."),
        fetched("Pelicans migrate in winter."),
        *A_FIX,
    )
    HostSession(ana.agent).play(prompt(f"Remember: {WITHDRAWN}"))
    _claims(ana, ben)
    _sources(ana)
    _pages(ana, ben)
    _skills(ana)
    run_jobs()


def _claims(ana, ben):
    def contribute(text, caller=ana.api, **more):
        return caller("memory.contribute", text=text, **more)["id"]

    [learned] = [claim for claim in ana.api.claims() if "MongoDB" in claim["text"]]
    ana.api("memory.withdraw", id=learned["id"], reason="It was only an idea.")
    ana.api("memory.add_predicate", name="gateway_port", description="Where the gateway listens.")
    for port, month in (("8200", 5), ("8100", 3)):
        contribute(
            f"The staging gateway listens on port {port}.",
            subject="gateway",
            predicate="gateway_port",
            value=port,
            environment="staging",
            valid_from=f"2026-0{month}-01T00:00:00Z",
        )
    old = contribute("Backups run at midnight.")
    ana.api("memory.pin", id=contribute("Backups run at noon.", replaces=old))
    ana.api("memory.correct", id=contribute("Logs go to Loki."), text="Logs go to Loki as JSON.")
    contribute("The mailer retries 3 times.", applies_when="Mail", files=["a.py"], standing=True)
    contribute("The mailer retries 5 times.", ben.api)
    contribute("Thumbnails are cached for a week.", ben.agent)
    rated = contribute("Invoices are numbered by year.")
    ana.agent("memory.feedback", id=rated, verdict="helped")
    ben.agent("memory.feedback", id=rated, verdict="outdated", reason="By month, since May.")
    contribute("Coupons never expire.", ben.agent, evidence=[{"quote": "Nobody said this."}])
    ben.agent("memory.forget", id=contribute("The office plant is a ficus.", ben.agent))
    contribute("部署前先运行migrate命令\u2028🚀 <b>now</b>")


def _sources(ana):
    for text in ("Parcels ship on Mondays.", "Parcels ship on Tuesdays."):
        ana.api("source.import", title="Shipping", ref="docs/shipping.md", text=f"# Days\n\n{text}")
    turn = {"ref": "m1", "speaker": "Ops", "text": "Disks fill in May.", "at": "2026-05-01T10:00Z"}
    ana.api("source.import", title="Chat", turns=[turn])
    code = {
        "cart.py": "import tax\n\ndef total():\n    pass\n",
        "tax.py": "def rate():\n    pass\n",
    }
    snapshot(ana.api, code)
    ana.api("tree.open", repository=SHOP, excludes=["hr"])


def _pages(ana, ben):
    top = ana.api("page.create", title="Runbook", text="Start with [[On call]].")
    ana.api("page.assign", id=top["id"], owner=ana.user.username, review_every=90)
    ana.api("page.review", id=top["id"])
    child = ana.api("page.create", title="Pager", text="Escalate slowly.", parent=top["id"])
    text = "Escalate after ten minutes."
    ben.api(
        "page.update", id=child["id"], base_revision=1, title="On call", text=text, note="Sooner"
    )
    ana.api("memory.contribute", text=text, evidence=[{"quote": text}])
    for name, content in (("rota.txt", "QW5hLCB0aGVuIEJlbi4="), ("pager.gif", "R0lGODlh//79")):
        ana.api("attachment.add", page=top["id"], filename=name, content_base64=content)
    asked = ben.api("comment.add", page=top["id"], text="Who is next, @ana?")["id"]
    ana.api("comment.add", page=top["id"], text="You are.", reply_to=asked)
    ben.api("comment.resolve", id=asked)
    proposed = ben.agent("page.propose", title="Holidays", text="Swap early.", parent=top["id"])
    ana.api("proposal.accept", id=proposed["id"])
    ana.api("page.move", id=ana.api("page.create", title="Rota", parent=top["id"])["id"])
    ana.api("page.delete", id=ana.api("page.create", title="Old plan", text="Zeppelins.")["id"])


def _skills(ana):
    for step in ("push", "push and announce"):
        files = {"SKILL.md": SKILL.format(step), "notes/checks.md": "Check the changelog.\n"}
        ana.api("skills.publish", files=files, repository=SHOP)
    ana.api("skills.rollback", name="release", revision=1)
    rules = ana.api("skills.publish", files={"AGENTS.md": "Write small commits.\n"})
    ana.api("skills.disable", name=rules["name"])
    ana.api("skills.draft", claim=ana.api.claims(kind="fix")[0]["id"], name="mend-add")
