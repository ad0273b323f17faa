"""A page that was opened before another admin's change."""

import html
import re

import pytest

from tests.support.api import ok
from tests.support.secured import METALAKE, grant, secured_site


@pytest.fixture
def admin(tmp_path, database):
    with secured_site(tmp_path, database=database) as opened:
        yield opened


def opened_form(caller, action, naming):
    """Opens a page now. Gives a function that later sends the form that names something, as a browser would."""
    page = caller.get(action.rpartition("/")[0]).text
    forms = re.findall(rf'<form[^>]*action="{action}".*?</form>', page, re.DOTALL)
    (form,) = [one for one in forms if f'value="{naming}"' in one]
    fields = {name: html.unescape(value) for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', form)}
    fields |= dict.fromkeys(re.findall(r'name="(\w+)" checked', form), "on")

    def send(to=action, **edits):
        return caller.request("POST", to, data=fields | edits, headers={"Sec-Fetch-Site": "same-origin"}).status_code

    return send


def account(admin, name):
    (found,) = [one for one in ok(admin.get("/v1/users"))["users"] if one["name"] == name]
    return found["admin"], found["disabled"], found["groups"]


def test_saving_a_user_changes_only_what_was_edited(admin):
    admin.user("ana", groups=["kept", "left", "taken"], admin=True)
    save = opened_form(admin, "/ui/admin/users/change", "ana")
    theirs = {"admin": False, "disabled": True, "groups": ["blocked", "kept", "left"]}
    ok(admin.request("PATCH", "/v1/users/ana", json=theirs))
    assert (save(), account(admin, "ana")) == (303, tuple(theirs.values()))
    assert save(groups="kept, taken, new") == 303
    assert account(admin, "ana") == (False, True, ["blocked", "kept", "new"])
    assert opened_form(admin, "/ui/admin/users/change", "ana")(admin="on", disabled="", groups="") == 303
    assert account(admin, "ana") == (True, False, [])


def test_a_form_does_not_reach_a_newer_account_of_the_same_name(admin):
    admin.user("ana")
    send = opened_form(admin, "/ui/admin/users/change", "ana")
    ok(admin.request("DELETE", "/v1/users/ana"))
    admin.user("ana", password="somebody else's")
    assert [send(admin="on"), send("/ui/admin/users/delete"), send(seen=""), send(seen="[")] == [409, 409, 400, 400]
    assert account(admin, "ana") == (False, False, [])


def test_the_forms_keep_the_last_admin(admin):
    send = opened_form(admin, "/ui/admin/users/change", "admin")
    replies = [send(admin=""), send(disabled="on"), send("/ui/admin/users/delete")]
    assert [*replies, send("/ui/admin/tokens", revoke="first-admin")] == [409] * 4


def test_a_role_that_has_changed_meanwhile_is_neither_deleted_nor_given(admin):
    admin.role("team")
    delete, give = (opened_form(admin, f"/ui/admin/roles/{action}", "team") for action in ("delete", "give"))
    ok(admin.request("PATCH", "/v1/roles/team", json={"grant": [grant("manage", METALAKE)]}))
    assert [delete(), give(holder="ana")] == [409, 409]
    assert opened_form(admin, "/ui/admin/roles/give", "team")(holder="ana") == 303
    assert opened_form(admin, "/ui/admin/roles/delete", "team")() == 303


def test_only_admins_are_offered_the_accounts_names(admin):
    admin.user("quiet-one")
    manager = admin.user("manager", ("manage", METALAKE))
    assert ["quiet-one" in one.get("/ui/admin/roles").text for one in (admin, manager)] == [True, False]
