"""Lakemark's own parsers give a result or one of its own errors, whatever the text."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lakemark.formats.job_config import SeaTunnelJob
from lakemark.model import urns
from lakemark.model.errors import Invalid
from lakemark.model.patch import apply_patch, read_patch
from tests.fuzz.effort import examples
from tests.fuzz.mutations import ANY_JSON, FRAGMENTS
from tests.fuzz.stories.native import aspects_of, writes
from tests.support.build import STAMP, dataset
from tests.support.in_process import open_site

ASPECTS = aspects_of("orders")
JOB = """env { metalake_url = "a" }
source { Jdbc { sourceId = a, user = "${user}", query = \"\"\"select ${user:1}\"\"\", list = [1, { b = ${?c} }] } }
sink += { sourceId = "a", "q.r" = ${user} text } # the end
"""


def text_of(*pieces, size=12):
    # A lone surrogate never gets past the decoding of a URL or a file.
    fragments = [fragment for fragment in FRAGMENTS if fragment not in "\ud800\udfff"]
    piece = st.one_of(*[st.sampled_from(pieces)] * 3, st.sampled_from(fragments), st.text(max_size=3))
    return st.lists(piece, max_size=size).map("".join)


def steps_in(value):
    """Every key and text in a value: what a path into it is made of."""
    if isinstance(value, dict):
        return [*value, *steps_in(list(value.values()))]
    return [step for item in value for step in steps_in(item)] if isinstance(value, list) else [str(value)]


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("data")) as site:
        site.write(*writes("orders"))
        yield site


@examples(300)
@given(
    kind=st.sampled_from(["dataset", "schemaField", "dataJob", "tag", "dataPlatformInstance", "unknown"]),
    key=text_of("(", ")", ",", "urn:li:dataPlatform:hive", dataset("a"), "urn:li:schemaField:(", "PROD", "%2C"),
    as_tuple=st.booleans(),
)
def test_a_urn_is_refused_or_has_a_key(registry, kind, key, as_tuple):
    urn = f"urn:li:{kind}:({key})" if as_tuple else f"urn:li:{kind}:{key}"
    if parts := urns.split_column(urn):
        assert urn == f"urn:li:schemaField:({','.join(parts)})"
    with suppress(Invalid):
        entity = registry.entity_of(urn)
        assert json.loads(entity.encoded_key(urn)) == entity.key_of(urn)


@examples(300)
@given(aspect=st.sampled_from(list(ASPECTS)), present=st.booleans(), data=st.data())
def test_a_patch_is_refused_or_gives_a_valid_value(registry, aspect, present, data):
    step = st.sampled_from([*steps_in(ASPECTS[aspect]), "0", "-", "NONE", "domainAssociations"]) | text_of("0", size=2)
    path = st.tuples(st.sampled_from([*ASPECTS[aspect], ""]), st.lists(step, max_size=5))
    operation = st.fixed_dictionaries(
        {
            "op": st.sampled_from(["add", "remove", "replace"]),
            "path": path.map(lambda steps: "/".join(["", steps[0], *steps[1]])),
            "value": ANY_JSON | st.dictionaries(step, ANY_JSON, max_size=2),
        }
    )
    keys = st.dictionaries(st.sampled_from(list(ASPECTS[aspect])), st.lists(step, max_size=2), max_size=1)
    body = {"patch": data.draw(st.lists(operation, min_size=1, max_size=3)), "arrayPrimaryKeys": data.draw(keys)}
    record, current = registry.aspects[aspect].record, json.loads(json.dumps(ASPECTS[aspect])) if present else None
    with suppress(Invalid):
        value = apply_patch(registry.schema, record, current, read_patch(json.dumps(body).encode()), STAMP)
        if value is not None:
            assert isinstance(json.loads(registry.validator.check(record, json.dumps(value).encode())), dict)


@examples(200)
@given(text_of("orders", " ", " OR ", " NOT ", "name:", "tags:", "createdAt:", "removed:", ">", "urn:li:", "1e999"))
def test_a_search_query_is_refused_or_answered(stocked, text):
    assert stocked.get("/v1/search", q=text).status_code in (200, 400)


@examples(150)
@given(
    st.sampled_from(["Table", "Column", "Annotation", "MetaDataObject", "Own"]),
    st.sampled_from(["name", "reference", "columns", "analysisRun", "annotationType", "other"]),
    text_of("orders", "' and name <> '", "' where name = null", " "),
)
def test_an_odf_query_is_refused_or_answered(stocked, type_, attribute, text):
    query = f"from {type_} where {attribute} = '{text}'"
    assert stocked.get("/odf/api/v1/metadata/search", query=query).status_code in (200, 400)


@examples(300)
@given(st.integers(0, len(JOB)), st.integers(0, 9), text_of('"""', "${", "\\u", "include ", "[" * 2000, "a{" * 2000))
def test_a_damaged_job_is_refused_or_keeps_its_catalogs_when_filled(start, length, text):
    with suppress(Invalid):
        job = SeaTunnelJob(JOB[:start] + text + JOB[start + length :], {})
        job.setting("METALAKE_URL")
        filled = job.fill({name: {"user": '"}\n'} for name in job.source_ids()})
        assert SeaTunnelJob(filled.text, {}).source_ids().keys() == job.source_ids().keys()
