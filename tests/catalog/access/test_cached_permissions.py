"""What a server remembers of a caller's rights never outlasts them."""

from tests.support.build import dataset, described, tags, upstreams
from tests.support.secured import METALAKE


def test_a_neighbour_that_was_seen_is_hidden_at_once_by_a_tag_or_a_move(admin_on_each):
    admin, table, vault = admin_on_each, dataset("report"), "urn:li:container:vault"
    tagged, moved = dataset("tagged"), dataset("moved")
    admin.write(described(tagged), described(moved), (table, "upstreamLineage", upstreams(tagged, moved)))
    admin.write((vault, "containerProperties", {"name": "vault"}), (vault, "globalTags", tags("secret")))
    reader = admin.user("reader", ("read", METALAKE), ("read", "secret", "deny"))

    def sources():
        stated = {one["dataset"] for one in reader.aspect(table, "upstreamLineage")["upstreams"]}
        assert stated == {node["urn"] for node in reader.lineage(table)["nodes"]}
        return stated

    assert sources() == sources() == {tagged, moved}
    admin.write((tagged, "globalTags", tags("secret")))
    assert sources() == {moved}
    admin.write((moved, "container", {"container": vault}))
    assert sources() == set()
