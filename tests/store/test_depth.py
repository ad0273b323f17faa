import pytest

from lakemark.model import limits
from tests.support.build import dataset, described, schema
from tests.support.truedat import System

DEEPEST = limits.TREE_DEPTH
HIVE = {"platform": "urn:li:dataPlatform:hive"}


def container(name, parent=None):
    urn = f"urn:li:container:{name}"
    placed = [(urn, "container", {"container": f"urn:li:container:{parent}"})] if parent else []
    return [(urn, "dataPlatformInstance", HIVE), *placed]


def domain(name, parent=None):
    above = {"parentDomain": f"urn:li:domain:{parent}"} if parent else {}
    return [(f"urn:li:domain:{name}", "domainProperties", {"name": name, **above})]


def glossary_node(name, parent=None):
    above = {"parentNode": f"urn:li:glossaryNode:{parent}"} if parent else {}
    return [(f"urn:li:glossaryNode:{name}", "glossaryNodeInfo", {"definition": "", **above})]


def nest(make, prefix, levels):
    return [write for n in range(1, levels + 1) for write in make(f"{prefix}{n}", n > 1 and f"{prefix}{n - 1}")]


def is_too_deep(site, writes):
    head, response = site.head(), site.try_write(*writes)
    return response.status_code == 400 and f"{DEEPEST} levels deep" in response.text and site.head() == head


@pytest.mark.parametrize("make", [container, domain, glossary_node])
def test_a_nest_cannot_pass_the_limit_at_either_end(site, make):
    assert is_too_deep(site, nest(make, "a", DEEPEST + 1))
    site.write(*nest(make, "a", DEEPEST), *make("top"))
    assert is_too_deep(site, make("below", f"a{DEEPEST}"))
    assert is_too_deep(site, make("a1", "top"))
    site.write(*make("a1", "top"), *make(f"a{DEEPEST}", "top"))


def test_columns_do_not_count(lite):
    lite.write(*nest(container, "a", DEEPEST - 1))
    place = {"container": f"urn:li:container:a{DEEPEST - 1}"}
    lite.write((dataset("t"), "container", place), (dataset("t"), "schemaMetadata", schema("id")))
    assert lite.names("id", kind="schemaField") == ["id"]


def test_what_was_stored_deeper_can_be_found_edited_and_moved_to_the_top(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "TREE_DEPTH", 1000)
        site.write(*nest(container, "a", 100), (dataset("t"), "container", {"container": "urn:li:container:a100"}))
    site.write(described(dataset("t"), "buried", name="renamed"), *nest(container, "a", 100))
    assert site.names("buried") == ["renamed"]
    site.delete("urn:li:container:a50", "container")
    assert len(site.search("buried")["hits"][0]["path"]) == 2 + 51 + 1


def test_the_deepest_load_is_within_the_limit(lite):
    structures = "external_id;name;type;group\n" + "".join(f"s{n};s{n};Folder;g\n" for n in range(DEEPEST))
    relations = "parent_external_id;child_external_id\n" + "".join(f"s{n};s{n + 1}\n" for n in range(DEEPEST - 1))
    system = System(lite)
    system.load(structures, None, relations)
    assert len(system.search()) == DEEPEST
