"""All that a release offered to programs is still offered.

Both sides are found in the same way: the code is run, filled and read, while spies.py logs what it declares and what
it looks up. These are not compared:

- The fields of JSON bodies outside /v1 and GraphQL, beyond those that filling.py sends and test_stored_data.py reads.
- The web app's form fields, and the forms that share one route, such as /ui/edit/{what}.
- Headers, and Rest.li's `List(...)` parameters, which are read from the raw query string.
- A hand-read parameter on a route, or in a branch, that no request here reaches. Each name is checked on some route.
- Exit codes 6 and 7.
"""

import ast
import re

import graphql

from tests.releases.releases import TODAY
from tests.releases.surface import surface_of


def named(surface, kind):
    return {fact.split()[1] for fact in surface.facts if fact.startswith(f"{kind} ")}


def hand_read_parameters(source):
    """The names in calls such as `request.flag("force")`."""
    for path in source.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.Call(
                    ast.Attribute(reader, "text" | "texts" | "required" | "number" | "flag"), [ast.Constant(name), *_]
                ) if ast.unparse(reader).endswith(("call", "request")):
                    yield name


def test_nothing_of_a_release_is_gone(release, tmp_path_factory, receiver):
    old, new = (surface_of(source, tmp_path_factory.mktemp("surface"), receiver) for source in (release, TODAY))

    # First, that the spies miss nothing which a search of the release's text can find.
    text = "".join(path.read_text() for path in release.rglob("*.py"))
    assert set(re.findall(r"\b(?:LAKEMARK|METALAKE)_[A-Z_]*[A-Z]\b", text)) - named(old, "setting") == set()
    assert set() < set(hand_read_parameters(release)) <= named(old, "parameter")
    assert old.declared_routes <= old.facts
    assert all(named(old, kind) for kind in ("route", "action", "field", "command", "flag", "urn"))

    gone = sorted(old.facts - new.facts)
    gone += [f"GraphQL: {change.description}" for change in graphql.find_breaking_changes(old.graphql, new.graphql)]
    assert not gone, "\n".join(["the release had these, and today's code does not:", *gone])
