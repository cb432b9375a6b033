"""Export, import, and compare."""

import json
import re
from typing import get_args

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django_q.models import OrmQ

from brains.erasure.tables import tables, text_columns_of
from brains.models import AuditEvent, Brain, Role
from brains.services.deletion import delete_brain
from config.exports import records
from memory.models import Claim, Embedding, Entry, Origin, Passage, Source
from memory.models.policies import Sendable
from memory.policies.schemas import EventKind
from skills.models import Skill
from tests.support.exports import (
    ID,
    PRIVATE,
    WITHDRAWN,
    add_people,
    files_in,
    fill_rich_brain,
    manage,
    number_ids,
    records_in,
)
from tests.support.inventory import KEPT, LEFT_OUT
from tests.support.people import Person
from tests.support.sessions import HostSession, prompt, run_jobs

QUESTIONS = (
    *("gateway port", "when do backups run", "add is wrong", "部署", "parcels ship", "escalate"),
    *("interview at Globex", "thumbnails", "MongoDB invoices", "zeppelins", "pelicans", "cart.py"),
)
OWN_PACKAGES = ("brains", "config", "coordination", "memory", "runners", "skills", "tools")


@pytest.fixture
def team(db):
    return fill_rich_brain()


def copy_of(brain, tmp_path):
    manage("export_brain", brain.slug, tmp_path / "first.zip", "--private-sessions")
    manage("import_brain", tmp_path / "first.zip", "--slug", "copy")
    return Brain.objects.get(slug="copy")


def value_of(row, name):
    """A related row stands for itself by its own plain values, since its id differs."""
    value = getattr(row, name)
    if name == "drafted_from":
        value = Claim.objects.filter(pk=value, brain=row.brain).first()
    if name == "task" and not hasattr(value, "session"):
        return None
    if isinstance(value, User) or not hasattr(value, "_meta"):
        return value
    plain = (name for name in kept(value) if not value._meta.get_field(name).is_relation)
    return [getattr(value, name) for name in plain]


def kept(row):
    return KEPT[row._meta.label][1].split()


def rows_of(label, brain):
    model = apps.get_model(label)
    links = [field.name for field in model._meta.fields if field.is_relation]
    rows = model._base_manager.filter(**{KEPT[label][0]: brain.pk}).select_related(*links)
    values = (repr([value_of(row, name) for name in kept(row)]) for row in rows)
    return sorted(re.sub(ID, "", value) for value in values)


def answers(caller):
    def answer(query, **more):
        items = caller("memory.recall", query=query, **more)["items"]
        return [(i["text"], i["status"], [c["quote"] for c in i["citations"]]) for i in items]

    earlier = answer("gateway port", as_of="2026-04-01T00:00:00Z")
    return {query: answer(query) for query in QUESTIONS} | {"earlier": earlier}


def test_every_model_and_field_is_either_kept_or_listed_as_left_out():
    ours = [m for m in apps.get_models() if m.__module__.partition(".")[0] in OWN_PACKAGES]
    assert {m._meta.label for m in ours if not m._meta.proxy} == {*KEPT, *LEFT_OUT}
    for label, (_, carried, dropped) in KEPT.items():
        fields = apps.get_model(label)._meta.get_fields()
        names = {field.name for field in fields if field.concrete} - {"id", "brain"}
        assert names == {*carried.split(), *dropped.split()}, label


@pytest.mark.parametrize(
    ("stored", "part", "field"),
    [
        (Claim.Kind.values, records.Claim, "kind"),
        (Claim.Status.values, records.Claim, "status"),
        (Claim.Proposer.values, records.Claim, "origin"),
        (Source.Kind.values, records.Source, "kind"),
        (Passage.Kind.values, records.Passage, "kind"),
        (Origin.values, records.Passage, "origin"),
        (Skill.Kind.values, records.Skill, "kind"),
        (Skill.Status.values, records.Skill, "status"),
        (Sendable.values, records.ModelPolicy, "may_send"),
        (get_args(EventKind), records.CapturePolicy, "excluded_kinds"),
    ],
)
def test_the_format_has_a_word_for_every_stored_choice(stored, part, field):
    schema = part.model_json_schema()["properties"][field]
    assert set(stored) == set(schema.get("items", schema)["enum"])


def test_a_copy_beside_the_original_has_the_same_rows_and_exports_the_same(team, tmp_path):
    original = team[0].brain
    assert {claim.status for claim in original.claims.all()} == set(Claim.Status)
    before = {label: rows_of(label, original) for label in KEPT}

    copy = copy_of(original, tmp_path)
    manage("export_brain", "copy", tmp_path / "second.zip", "--private-sessions")
    run_jobs()

    for label, rows in before.items():
        assert rows, f"The test's Brain has no {label}"
        assert rows_of(label, copy) == rows, label
        assert rows_of(label, original) == rows, label
    first, second = (files_in(tmp_path / f"{name}.zip") for name in ("first", "second"))
    manifests = [json.loads(files.pop("manifest.json")) for files in (first, second)]
    assert manifests[1]["brain"] == manifests[0]["brain"] | {"slug": "copy"}
    assert (manifests[0]["format"], manifests[0]["version"]) == ("recollect-export", 4)
    del first["README.md"], second["README.md"]  # It holds the time.
    # A link in a text, such as a drafted skill's to its claim, is not rewritten.
    texts = [re.sub(r"/claims/[-\w]{36}/", "", repr(files)) for files in (first, second)]
    assert number_ids(texts[1]).split("\\n") == number_ids(texts[0]).split("\\n")
    actions = AuditEvent.objects.filter(action__in=["brain.import", "brain.export"])
    assert [(e.brain, e.action) for e in actions.reverse()] == [
        (original, "brain.export"),
        (copy, "brain.import"),
        (copy, "brain.export"),
    ]


def test_a_copy_answers_and_behaves_as_the_original(team, tmp_path):
    expected = [answers(person.agent) for person in team]
    OrmQ.objects.all().delete()
    ana, ben = add_people(copy_of(team[0].brain, tmp_path))

    queued = {job.task["func"] for job in OrmQ.objects.all()}
    assert queued == {"memory.tasks.analyse_graph", "memory.tasks.check_pages"}
    assert [answers(ana.agent), answers(ben.agent)] == expected
    assert PRIVATE in str(ben.agent.recalled("interview at Globex"))
    assert PRIVATE not in str(ana.agent.recalled("interview at Globex"))
    assert "8100" in expected[0]["earlier"][0][0]

    HostSession(ana.agent).play(prompt(WITHDRAWN))
    assert [c["status"] for c in ana.api.claims() if "MongoDB" in c["text"]] == ["withdrawn"]

    # A page's revisions are still versions of one source, so a claim notices its quote going.
    page = ana.api("page.inspect", slug="on-call")
    ana.api("page.update", id=page["id"], base_revision=2, text="Ring the lead.")
    [claim] = [c for c in ana.api.claims() if c["text"].startswith("Escalate")]
    assert [c["gone"] for c in ana.api("memory.inspect", id=claim["id"])["citations"]] == [True]

    again = ana.api(
        "source.import",
        title="Shipping",
        ref="docs/shipping.md",
        text="# Days\n\nParcels ship on Tuesdays.",
    )
    assert Source.objects.get(pk=again["id"]).version == 2


def test_ids_are_kept_where_they_are_free(team, superuser, tmp_path):
    brain = team[0].brain
    manage("export_brain", brain.slug, tmp_path / "first.zip", "--private-sessions")
    delete_brain(superuser.user, brain)

    said = manage("import_brain", tmp_path / "first.zip", "--manager", "ana")
    manage("export_brain", "example-shop", tmp_path / "second.zip", "--private-sessions")

    assert "Ids are kept." in said
    first, second = (files_in(tmp_path / f"{name}.zip") for name in ("first", "second"))
    for name in first.keys() - {"manifest.json", "README.md"}:
        assert second[name] == first[name], name
    browser = team[0].browser
    for claim in records_in(first, "claims"):
        assert browser.get(f"/brains/example-shop/claims/{claim['id']}/").status_code == 200
    for source in Source.objects.filter(author=team[0].user):
        assert browser.get(source.get_absolute_url(), follow=True).status_code == 200


def test_a_resumed_or_backfilled_session_is_not_doubled(writer, shop, tmp_path):
    session = HostSession(writer.agent)
    event = session.stamp(prompt("Remember: refunds need two approvals."))
    writer.agent("plugin.capture", session=session.session, events=[event])

    copy = copy_of(shop, tmp_path)
    session.caller = Person("writer", copy, Role.WRITER).agent
    from_transcript = event | {"id": "another-id"}
    session.caller(
        "plugin.capture", session=session.session, events=[from_transcript], backfill=True
    )
    session.play(prompt("Carry on."))

    [source] = copy.sources.all()
    assert [p.text for p in source.passages.all()] == [event["text"], "Carry on."]
    assert [c.text for c in copy.claims.all()] == ["refunds need two approvals."]


def test_the_copy_is_embedded(
    manager, shop, endpoint, tmp_path, django_capture_on_commit_callbacks
):
    manager.api("memory.contribute", text="Backups run at noon.")
    manager.api("source.import", title="Days", text="Parcels ship on Mondays.")
    with django_capture_on_commit_callbacks(execute=True):
        copy = copy_of(shop, tmp_path)
    run_jobs()

    assert Entry.objects.filter(partition__brain=copy).count() == 2
    assert Embedding.objects.filter(partition__brain=copy).count() == 2


def test_each_text_column_declares_truly_whether_it_is_exported():
    declared = {
        f"{model._meta.label}.{column}"
        for model, table in tables().items()
        for column in text_columns_of(model)
        if table.exported and column not in table.unexported.split()
    }
    assert declared == {
        f"{label}.{column}"
        for label, (_, kept, _) in KEPT.items()
        for column in kept.split()
        if column in text_columns_of(apps.get_model(label))
    }
