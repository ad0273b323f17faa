import gzip
import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakemark.model import limits
from tests.support.api import ok
from tests.support.build import column, dataset, schema
from tests.support.openlineage import (
    PATH,
    column_names,
    event,
    job_urn,
    neighbours,
    origins,
    run_urn,
    send,
    source,
    table,
    urn,
)
from tests.support.secured import METALAKE, secured_site

JOB = job_urn()
COPY = table("out", "x", derived={"x": [source("a", "x")]})


def public_urn(named):
    """By the name that the event gives, which for a table with a symlink is an alias."""
    platform, _, server = named["namespace"].partition("://")
    name = named["name"] if platform == "bigquery" else f"{server}/{named['name'].lstrip('/')}"
    return dataset(name, {"gs": "gcs"}.get(platform, platform))


def test_public_events_give_the_lineage_that_they_state(site, public_data):
    events = [json.loads(path.read_text()) for path in (public_data / "openlineage/compat").glob("*/*.json")]
    events.sort(key=lambda one: one["eventTime"].rstrip("Z"))
    assert len(events) == 74
    checked = set()

    def meant(named):
        return site.entity(public_urn(named))["urn"]

    for one in events:
        send(site, one)
        job = job_urn(one["job"]["name"], one["job"]["namespace"])
        run = site.entity(run_urn(one["run"]["runId"]))["aspects"]
        assert run["dataProcessInstanceRelationships"]["parentTemplate"] == job
        inputs, outputs = ({meant(d) for d in one.get(side, ())} for side in ("inputs", "outputs"))
        holds = set.__eq__ if one["eventType"] == "COMPLETE" else set.__ge__
        assert holds(neighbours(site, job), inputs)
        if "DROP" in json.dumps(one.get("outputs")):
            continue
        assert neighbours(site, job, "downstream") >= outputs
        for output in one.get("outputs", ()):
            facets = output.get("facets", {})
            if fields := facets.get("schema", {}).get("fields"):
                assert column_names(site, public_urn(output)) == [field["name"] for field in fields]
            for name, stated in facets.get("columnLineage", {}).get("fields", {}).items():
                direct = {
                    column(meant(field), field["field"])
                    for field in stated["inputFields"]
                    if {t["type"] for t in field.get("transformations", ())} != {"INDIRECT"}
                }
                assert neighbours(site, column(public_urn(output), name)) == direct
                checked |= {(output["name"], name, upstream) for upstream in direct}
    assert len(checked) > 20
    assert sorted(site.names(kind="dataset", q="default")) == [
        f"default.{name}" for name in ("cll_source1", "cll_source2", "t1", "t2", "tbl1")
    ]
    head = site.head()
    send(site, *reversed(events))
    assert site.head() == head


def test_a_job_s_new_inputs_replace_its_old_edges(site):
    send(site, event(1, "r1", inputs=["a"], outputs=[COPY]))
    send(site, event(2, "r2", inputs=["b"], outputs=[table("out", derived={"x": [source("b", "y")]})]))
    assert site.depths(urn("out"), depth=5) == {JOB: 1, urn("b"): 2}
    assert neighbours(site, urn("a"), "downstream") == set()
    assert neighbours(site, column(urn("out"), "x")) == {column(urn("b"), "y")}
    assert site.aspect(run_urn("r1"), "dataProcessInstanceInput") == {"inputs": [urn("a")]}


def test_the_events_of_a_run_add_up_and_its_end_is_final(lite):
    send(lite, event(3, state="FAIL", outputs=["out"]), event(4, state="RUNNING", inputs=["b"]))
    send(lite, event(1, state="START", inputs=["a"]))
    assert lite.depths(urn("out"), depth=5) == {JOB: 1, urn("a"): 2, urn("b"): 2}
    run = lite.aspect(run_urn("r1"), "dataProcessInstanceProperties")
    assert (run["customProperties"], run["created"]["time"]) == ({"state": "FAIL"}, 1735689660000)
    points = [c["value"] for c in lite.changes() if c["aspect"] == "dataProcessInstanceRunEvent"]
    assert [(p["status"], p.get("result", {}).get("type")) for p in points] == [
        ("COMPLETE", "FAILURE"),
        ("STARTED", None),
    ]


def test_an_unfinished_run_replaces_only_what_it_names(lite):
    send(lite, event(1, "r1", inputs=["a"], outputs=[COPY]), event(2, "r2", "START"))
    send(lite, event(3, "r2", "RUNNING", inputs=["a"], outputs=["out"]))
    assert neighbours(lite, column(urn("out"), "x")) == {column(urn("a"), "x")}
    send(lite, event(4, "r3", "START", inputs=["b"]))
    assert origins(lite, urn("out")) == {urn("a")}
    send(lite, event(5, "r3", outputs=["out"]))
    assert lite.depths(urn("out"), depth=5) == {JOB: 1, urn("b"): 2}
    assert neighbours(lite, column(urn("out"), "x")) == set()


def test_any_order_of_events_gives_the_same_lineage_and_repeats_add_no_change(lite):
    names, numbers = st.lists(st.sampled_from("abc"), max_size=2, unique=True), count()
    states = st.sampled_from(["START", "RUNNING", "COMPLETE", "FAIL"])
    shapes = st.tuples(st.integers(0, 3), st.sampled_from(["r", "s", None]), states, names, names, names)

    def outcome(drawn):
        own = f"n{next(numbers):03}_"
        events = [
            event(
                minute,
                run and run + own,
                state,
                [own + name for name in inputs],
                [
                    table(own + name, "x", *sources, derived={"x": [source(own + s, "x") for s in sources]})
                    for name in outputs
                ],
                job=own,
                sql={"query": f"select {inputs}"},
            )
            for minute, run, state, inputs, outputs, sources in drawn
        ]
        send(lite, *events)
        head = lite.head()
        send(lite, *events)
        assert lite.head() == head
        found = [sorted(neighbours(lite, job_urn(own))), lite.aspect(job_urn(own), "dataTransformLogic")]
        for output in sorted({urn(own + name) for shape in drawn for name in shape[4]}):
            found += [column_names(lite, output), sorted(origins(lite, output) - {output})]
            found.append(sorted(neighbours(lite, column(output, "x"))))
        return json.dumps(found, sort_keys=True).replace(own, "")

    @settings(max_examples=40)
    @given(st.lists(shapes, min_size=2, max_size=5, unique_by=lambda shape: shape[0]), st.data())
    def check(drawn, data):
        assert outcome(sorted(drawn)) == outcome(data.draw(st.permutations(drawn)))

    check()


def test_events_of_one_instant_do_not_take_turns(lite):
    events = [event(1, run, inputs=[run], outputs=[table("out", run, description=run)]) for run in ("r1", "r2")]
    send(lite, *events)
    head = lite.head()
    send(lite, *events)
    assert lite.head() == head


def test_tags_follow_only_direct_and_unmasked_column_lineage(lite):
    hashed, copied = {"type": "DIRECT", "subtype": "TRANSFORMATION", "masking": True}, {"type": "DIRECT"}
    filtered = {"type": "INDIRECT", "subtype": "FILTER", "masking": False}
    ways = {
        "copy": [copied, filtered],
        "hash": [hashed, filtered],
        "both": [hashed, copied],
        "filter": [filtered],
        "old": [],
    }
    output = table("out", *ways, derived={name: [source("a", "email", *way)] for name, way in ways.items()})
    output["facets"]["columnLineage"]["fields"]["old"]["transformationType"] = "MASKED"
    send(lite, event(1, inputs=[table("a", "email")], outputs=[output]))
    entries = lite.aspect(JOB, "dataJobInputOutput")["fineGrainedLineages"]
    assert {entry["downstreams"][0]: entry.get("transformOperation") for entry in entries} == {
        column(urn("out"), name): operation
        for name, operation in {"copy": None, "both": None, "hash": "MASKING", "old": "MASKING"}.items()
    }
    ok(lite.post("/v1/tags", {"urn": column(urn("a"), "email"), "add": ["PII"], "propagate": True}))
    assert [name for name in ways if ok(lite.get("/v1/tags", urn=column(urn("out"), name)))["tags"]] == ["copy", "both"]


def test_a_reader_s_schema_only_adds_and_a_late_one_is_ignored(lite):
    send(
        lite, event(2, outputs=[table("t", "a", "b", description="new")]), event(3, "r2", inputs=[table("t", "A", "c")])
    )
    send(lite, event(1, "r0", outputs=[table("t", "z", description="old")]))
    assert column_names(lite, urn("t")) == ["a", "b", "c"]
    assert lite.aspect(urn("t"), "datasetProperties")["description"] == "new"
    send(lite, event(4, "r3", outputs=[table("t", "a")]))
    assert column_names(lite, urn("t")) == ["a"]


def test_what_a_connector_wrote_is_left_alone(lite):
    send(lite, event(1, outputs=[table("t", "a", description="ours")]))
    lite.write(
        (urn("t"), "schemaMetadata", schema("a", "b")), (urn("t"), "datasetProperties", {"description": "theirs"})
    )
    send(lite, event(2, outputs=[table("t", "a", description="ours again")]))
    assert column_names(lite, urn("t")) == ["a", "b"]
    assert lite.aspect(urn("t"), "datasetProperties") == {"description": "theirs"}


def test_a_column_with_no_name_is_left_out(lite):
    derived = {"": [source("a", "x")], "x": [source("a", " "), source("a", "x")]}
    send(lite, event(1, inputs=[table("a", "x")], outputs=[table("out", "", "x", " ", derived=derived)]))
    assert column_names(lite, urn("out")) == ["x"]
    assert neighbours(lite, column(urn("out"), "x")) == {column(urn("a"), "x")}


@pytest.mark.parametrize("path", [PATH, f"/openapi/openlineage{PATH}"])
def test_each_event_of_a_batch_is_stored_or_refused_by_itself(lite, path):
    assert lite.post(path, event(1, state="START", inputs=["a"])).status_code == 201
    reply = ok(lite.post(f"{path}/batch", [event(2, inputs=["b"]), {"eventTime": "soon"}, 7, event(3, outputs=["c"])]))
    assert reply["status"] == "partial_success"
    assert reply["summary"] == {"received": 4, "successful": 2, "failed": 2, "retriable": 0, "non_retriable": 2}
    assert [(one["index"], one["retriable"]) for one in reply["failed_events"]] == [(1, False), (2, False)]
    assert "eventTime" in reply["failed_events"][0]["reason"]
    assert origins(lite, urn("c")) == {urn("a"), urn("b")}
    packed, head = gzip.compress(json.dumps([event(3, outputs=["c"])]).encode()), lite.head()
    again = lite.request("POST", f"{path}/batch", content=packed, headers={"Content-Encoding": "gzip"})
    assert ok(again)["status"] == "success"
    assert lite.post(f"{path}/batch", event(4)).status_code == 400
    assert lite.post(f"{path}/batch", [event(4)] * (limits.BATCH_EVENTS + 1)).status_code == 413
    assert lite.head() == head


def test_bad_events_are_refused_and_change_nothing(lite, public_data):
    good, head = event(1, inputs=["a"]), lite.head()
    folder = public_data / "openlineage/validation"
    bodies = [(folder / f"event_{name}.json").read_bytes() for name in ("no_run_id", "invalid_run_facet")]
    changes = [
        *({"run": run} for run in (None, {}, {"runId": " "}, {"runId": 7}, {"runId": "a\x00"})),
        *({"eventTime": time} for time in (None, "soon", "0001-01-01T00:00:00+10:00")),
        *({"job": job} for job in (None, {"name": "j"}, {"namespace": "n", "name": "j" * 4000})),
        *({"outputs": [one]} for one in (table(""), table("t", "a\x00"), table("a..b", namespace="postgres://db"))),
        {"eventType": "DONE"},
    ]
    for body in [*bodies, *(json.dumps(good | change) for change in changes), b"", b"[]", b"\xff"]:
        reply = lite.request("POST", PATH, content=body)
        assert (reply.status_code, list(reply.json())) == (400, ["error"]), body
    assert "runId" in lite.request("POST", PATH, content=bodies[0]).text
    packed, bomb = gzip.compress(json.dumps(good).encode()), gzip.compress(b" " * (limits.BODY_BYTES + 1), 1)
    for body, encoding, status in ((packed[:-9], "gzip", 400), (packed, "br", 400), (bomb, "gzip", 413)):
        assert lite.request("POST", PATH, content=body, headers={"Content-Encoding": encoding}).status_code == status
    assert lite.post(PATH, event(1, inputs=map(str, range(limits.EVENT_DATASETS + 1)))).status_code == 413
    assert lite.head() == head


def test_a_sender_must_see_the_inputs_and_be_able_to_change_the_job_and_outputs(tmp_path):
    with secured_site(tmp_path) as admin:
        send(admin, event(1, "r0", inputs=[table("a", "x", "hidden"), "secret"], outputs=["out"], job="other"))
        jobs = ("write", "urn:li:dataPlatform:openlineage")
        closed = ("read", column(urn("a"), "hidden"), "deny")
        ana = admin.user("ana", jobs, ("read", urn("a")), ("write", urn("out")), closed)
        reader, head = admin.user("bo", ("read", METALAKE)), admin.head()
        refused = [
            (reader, event(2, inputs=["a"])),
            (ana, event(2, inputs=["secret"])),
            (ana, event(2, outputs=["a"])),
            (ana, event(2, outputs=["new"])),
            (ana, event(2, outputs=[table("out", derived={"x": [source("a", "hidden")]})])),
        ]
        assert [caller.post(PATH, body).status_code for caller, body in refused] == [403] * 5
        assert admin.site.post(PATH, event(2)).status_code == 401
        assert admin.head() == head
        send(ana, event(2, state="START", inputs=["a"]), event(3, inputs=[table("a", "x", "more")], outputs=[COPY]))
        assert neighbours(ana, column(urn("out"), "x")) == {column(urn("a"), "x")}
        assert column_names(admin, urn("a")) == ["x", "hidden"]
        send(ana, event(4, "r2", outputs=["out"]))
        assert neighbours(ana, JOB) == set()
