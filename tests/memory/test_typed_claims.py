from itertools import permutations

import pytest

MARCH, APRIL, MAY, JULY = (f"2026-{month:02}-01T00:00:00Z" for month in (3, 4, 5, 7))


def state(caller, value, when=None, environment="staging", **more):
    fields = {"subject": "API", "predicate": "port", "value": value, "valid_from": when}
    text = f"The {environment} port is {value}."
    return caller("memory.contribute", text=text, environment=environment, **fields | more)


def ports(caller, **arguments):
    return caller.recalled("port", **{"environment": "staging", **arguments})


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_later_value_wins_whatever_order_they_arrive_in(writer, order):
    facts = [("8100", MARCH, "staging"), ("8200", MAY, "staging"), ("8100", MARCH, "production")]
    for index in order:
        state(writer.api, *facts[index])
    assert ports(writer.api) == ["The staging port is 8200."]
    assert ports(writer.api, as_of=APRIL) == ["The staging port is 8100."]
    assert ports(writer.api, as_of="2026-01-01") == []
    assert ports(writer.api, environment="production") == ["The production port is 8100."]
    history = writer.api("memory.history", subject="api", predicate="port", environment="staging")
    assert [(row["value"], row["status"], row["valid_until"]) for row in history["items"]] == [
        ("8100", "superseded", MAY),
        ("8200", "active", None),
    ]


def test_a_value_that_returns_is_news_and_one_that_is_repeated_is_not(writer):
    first = state(writer.api, 8100, MARCH)
    assert state(writer.api, 8100, APRIL)["id"] == first["id"]
    state(writer.api, 8200, MAY)
    state(writer.api, 8100, JULY)
    history = writer.api("memory.history", id=first["id"])["items"]
    assert [row["value"] for row in history] == ["8100", "8200", "8100"]
    assert ports(writer.api) == ["The staging port is 8100."]


def test_a_value_that_arrives_late_does_not_swallow_a_later_repetition(writer):
    state(writer.api, 8100, MARCH)
    state(writer.api, 8100, JULY)
    state(writer.api, 8200, MAY)
    assert ports(writer.api) == ["The staging port is 8100."]
    assert ports(writer.api, as_of="2026-06-01") == ["The staging port is 8200."]


def test_values_of_a_multi_valued_predicate_stand_together(writer):
    for value in ("Django", "Redis"):
        writer.api(
            "memory.contribute", text=f"Built on {value}.", predicate="uses_technology", value=value
        )
    assert [claim["status"] for claim in writer.api.claims()] == ["active"] * 2


def test_what_fits_no_predicate_is_a_note_until_a_manager_adds_one(manager):
    typed = {"text": "The rota is blue.", "predicate": "on_call_rota", "value": "blue"}
    assert "untyped" in manager.api("memory.contribute", **typed)["warnings"][0]
    assert [(c["kind"], c["predicate"]) for c in manager.api.claims()] == [("note", None)]
    manager.api("memory.add_predicate", name="on_call_rota")
    names = [row["name"] for row in manager.agent("memory.predicates")["items"]]
    assert {"on_call_rota", "deployment_target"} <= set(names)
    manager.api("memory.contribute", **typed | {"text": "Blue has the rota."})
    assert manager.api.claims()[0]["predicate"] == "on_call_rota"
    assert manager.api.refusal("memory.add_predicate", name="port")[0] == 409


def test_me_is_a_different_subject_for_each_user(writer, teammate):
    for person, role in ((writer, "lead"), (teammate, "tester")):
        person.api(
            "memory.contribute",
            text=f"I am the {role}.",
            subject="me",
            predicate="role",
            value=role,
        )
    assert {(c["subject"], c["status"]) for c in writer.api.claims()} == {
        ("writer", "active"),
        ("teammate", "active"),
    }


def test_an_agents_bare_word_cannot_displace_an_active_value(writer):
    state(writer.api, 8100, MARCH)
    assert state(writer.agent, 9999, MAY)["status"] == "held"
    assert ports(writer.agent) == ["The staging port is 8100."]


def test_an_unverified_value_replaces_only_its_own_authors(writer, teammate):
    state(teammate.agent, 8000, MARCH)
    state(writer.agent, 8100, APRIL)
    state(writer.agent, 8200, MAY)
    assert ports(writer.agent) == ["The staging port is 8200."]
    assert ports(teammate.agent) == ["The staging port is 8000."]


def test_an_agent_updates_its_users_personal_fact(writer):
    state(writer.api, 8100, MARCH, personal=True)
    state(writer.agent, 8200, MAY, personal=True)
    assert ports(writer.agent) == ["The staging port is 8200."]


def test_withdrawing_a_value_brings_back_the_one_before(writer):
    state(writer.api, 8100, MARCH)
    writer.api("memory.withdraw", id=state(writer.api, 8200, MAY)["id"], reason="A typo")
    assert ports(writer.api) == ["The staging port is 8100."]


def test_an_update_keeps_the_scope_and_kind_and_can_be_made_only_once(writer):
    old = writer.api(
        "memory.contribute", text="Deploy at noon.", kind="decision", environment="staging"
    )
    new = writer.api("memory.contribute", text="Deploy at dawn.", replaces=old["id"])
    history = writer.api("memory.history", id=new["id"])["items"]
    assert [(c["status"], c["kind"], c["environment"]) for c in history] == [
        ("superseded", "decision", "staging"),
        ("active", "decision", "staging"),
    ]
    assert (
        writer.api.refusal("memory.contribute", text="Deploy at dusk.", replaces=old["id"])[0]
        == 409
    )


def test_an_agent_only_proposes_to_replace_an_active_claim(writer):
    old = writer.api("memory.contribute", text="Deploy at noon.")
    proposal = writer.agent(
        "memory.contribute", text="Releases are continuous.", replaces=old["id"]
    )
    assert (proposal["status"], writer.api.recalled("deploy")) == ("held", ["Deploy at noon."])
    writer.api("memory.accept", id=proposal["id"])
    assert writer.api.recalled("deploy releases") == ["Releases are continuous."]


def test_a_forgotten_claim_leaves_answers_stays_in_history_and_may_be_learned_again(
    writer, teammate
):
    claim = writer.api("memory.contribute", text="Deploy at noon.")["id"]
    assert teammate.agent.refusal("memory.forget", id=claim)[0] == 403
    writer.agent("memory.forget", id=claim)
    assert writer.api.recalled("deploy") == writer.api.recalled("deploy", as_of="2100-01-01") == []
    assert writer.api("memory.history", id=claim)["items"][0]["status"] == "forgotten"
    assert writer.api("memory.contribute", text="Deploy at noon.")["status"] == "active"


def test_a_value_from_the_future_comes_with_a_warning(writer):
    assert "future" in state(writer.api, 9000, "2999-01-01T00:00:00Z")["warnings"][0]


def test_a_fact_about_oneself_that_is_not_personal_comes_with_a_warning(writer):
    fact = {"text": "I use Emacs.", "predicate": "preferred_editor", "value": "Emacs"}
    assert "`personal`" in writer.agent("memory.contribute", **fact)["warnings"][0]
    assert writer.agent("memory.contribute", personal=True, **fact)["warnings"] == []
