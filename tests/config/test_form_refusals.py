"""A form shows an operation's refusal with its own labels, and not the arguments' names."""

from django import forms

from brains.core.errors import Fault, InvalidArguments
from brains.core.portal import add_refusal


def test_a_services_refusal_has_the_fields_label(writer):
    claim = {"text": "The web app is built with Vite.", "kind": "note", "folder": "web"}

    form = writer.browser.post("/brains/shop/claims/new/", claim).context["form"]

    [error] = form.non_field_errors()
    assert error.startswith("Folder: It needs a repository.")


def test_a_schemas_refusal_has_the_fields_label(manager):
    form = manager.browser.post(
        "/brains/shop/claims/new/", {"text": "Vite.", "kind": "note", "environment": "e" * 500}
    ).context["form"]

    [error] = form.non_field_errors()
    assert error.startswith("Environment: ")


def test_an_argument_without_a_field_is_named_only_where_the_message_needs_it():
    form = forms.Form({})
    missing, whole = Fault("id", "Field required", "missing"), Fault("id", "That page is gone.")

    add_refusal(form, InvalidArguments(missing, whole))

    assert form.non_field_errors() == ["id: Field required", "That page is gone."]
