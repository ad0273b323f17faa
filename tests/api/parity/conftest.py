from contextlib import ExitStack

import pytest

from tests.support.parity import stock
from tests.support.secured import ADMIN_TOKEN, METALAKE, Admin, secured_site
from tests.support.server import Server


@pytest.fixture
def admin(request, tmp_path):
    """A stocked catalog with logins. The command line needs a real server; other doors are called in this process."""
    door = request.node.callspec.params.get("door", "") if hasattr(request.node, "callspec") else ""
    with ExitStack() as stack:
        if door.startswith("cli"):
            server = stack.enter_context(Server(tmp_path, "--crawl-folder", tmp_path, token=ADMIN_TOKEN))
            opened = Admin(server, ADMIN_TOKEN)
        else:
            opened = stack.enter_context(secured_site(tmp_path / "data", crawl_folders=(tmp_path,)))
        stock(opened)
        yield opened


@pytest.fixture
def ana(admin):
    """No admin, so her writes pass the write guard."""
    return admin.user("ana", ("manage", METALAKE))


@pytest.fixture
def bo(admin):
    """With no grants."""
    return admin.user("bo")
