from lakemark.model.records import now_millis
from lakemark.model.retention import parse_ages
from tests.support.api import encoded, ok
from tests.support.build import STAMP, dataset, described, job, owners, tags
from tests.support.dbt_files import propagate_pii
from tests.support.in_process import open_site
from tests.support.notices import news, watch
from tests.support.openlineage import job_urn, origins, send, tag_names, urn
from tests.support.quality import job_run, moves
from tests.support.retention import RUN, ago, dated, expire, run_job, runs_left, whole_run
from tests.support.secured import METALAKE, secured_site
from tests.support.stored_data import ORDERS, RAW, contents, findings

PROPERTIES, JOB = "dataProcessInstanceProperties", job("load")


def test_old_runs_go_and_each_output_keeps_its_inputs_and_tags(site):
    propagate_pii(site)
    site.write((urn("people"), "globalTags", tags("pii")))
    send(site, *whole_run(ago(90), "zanzibar", ["people"], ["archive"]))
    send(site, *whole_run(ago(80), "r80"))
    then = site.head()
    send(site, *whole_run(ago(70), "r70"), *whole_run(ago(1), "r1"))
    head = site.head()

    def readings():
        tables = [urn("archive"), urn("mart")]
        return [
            *(site.lineage(one, as_of=at) for one in tables for at in (None, then)),
            *(ok(site.get(path, urn=one)) for one in tables for path in ("/v1/tags", "/v1/quality", "/v1/history")),
        ]

    before = readings()
    assert expire(site) == (3, 0)
    assert (runs_left(site), readings(), tag_names(site, urn("archive"))) == ({"r1"}, before, ["pii"])
    assert len(site.sql("SELECT 1 FROM job_runs")) == 1
    told = [(one["urn"], one["aspect"], one["type"]) for one in site.changes(head)]
    assert told == [(RUN + name, "dataProcessInstanceKey", "DELETE") for name in ("zanzibar", "r80", "r70")]
    assert [one["revision"] for one in site.changes()] == list(range(1, site.head() + 1))
    assert [site.get("/v1/entity", urn=RUN + "zanzibar", as_of=at).status_code for at in (None, then)] == [404, 404]
    assert [step["change"] for step in ok(site.get("/v1/history", urn=RUN + "r80"))["steps"]] == ["deleted"]
    assert [one for one in ok(site.get("/v1/diff", **{"from": 1}))["entities"] if one["urn"] == RUN + "r80"] == []
    assert (expire(site), site.sql("SELECT count(*) FROM expiries WHERE time < 0")) == ((0, 0), [(0,)])
    assert findings(site.settings) == []


def test_a_late_event_takes_no_input_or_tag_away(site):
    propagate_pii(site)
    site.write((urn("people"), "globalTags", tags("pii")))
    start, end = whole_run(ago(90), "old", ["people"], ["archive"])
    send(site, start, end, *whole_run(ago(1), "new"))
    expire(site)
    for late in (end, start, dated(now_millis(), "old", "FAIL"), dated(now_millis(), "old", outputs=["archive"])):
        (warning,) = send(site, late)
        assert "has expired" in warning
    child = dated(ago(0), "child", job="etl.other")
    child["run"]["facets"] = {"parent": {"run": {"runId": "old"}, "job": {"namespace": "prod", "name": "etl.load"}}}
    assert (send(site, child), len(send(site, end))) == ([], 1)
    assert (origins(site, urn("archive")), tag_names(site, urn("archive"))) == ({urn("people")}, ["pii"])
    assert (runs_left(site), expire(site), findings(site.settings)) == ({"new", "child"}, (0, 0), [])


def test_a_job_keeps_its_newest_run_its_last_outcome_and_its_last_success(site):
    site.write(moves(JOB, [RAW], [ORDERS]), described(ORDERS))
    outcomes = {90: "SUCCESS", 80: "SUCCESS", 70: "FAILURE", 60: "FAILURE", 50: None, 40: None}
    site.write(*(one for d, type_ in outcomes.items() for one in job_run(f"r{d}", JOB, type_, ago(d))), run="airflow")
    watch(site, ORDERS)
    before = ok(site.get("/v1/quality", urn=ORDERS))
    assert (before["status"], len(news(site))) == ("failing", 1)
    assert (expire(site), runs_left(site)) == ((3, 0), {"r80", "r60", "r40"})
    assert (ok(site.get("/v1/quality", urn=ORDERS)), news(site)) == (before, [])
    site.write(*job_run("r1", JOB, "SUCCESS", ago(1)))
    assert (expire(site), runs_left(site)) == ((3, 0), {"r1"})
    # DataHub's clients bring a run back by writing it, and it is as old as it was.
    site.write(*job_run("r60", JOB, "FAILURE", ago(60)), run="airflow")
    assert (ok(site.get("/v1/quality", urn=ORDERS))["status"], news(site)) == ("passing", [])
    assert (findings(site.settings), expire(site)) == ([], (1, 0))
    site.action("runs", "rollback", runId="airflow", dryRun=False)
    assert (ok(site.get("/v1/inbox"))["unread"], runs_left(site), findings(site.settings)) == (0, {"r1"}, [])


def test_a_run_that_still_reports_progress_is_not_old(lite):
    send(lite, dated(ago(90), "stream", "START"), dated(ago(2), "stream", "RUNNING"), *whole_run(ago(1), "batch"))
    send(lite, *(dated(ago(d), f"quiet{d}", "OTHER", job="etl.quiet") for d in (90, 80)))
    assert (expire(lite), runs_left(lite)) == ((1, 0), {"stream", "batch", "quiet80"})


def test_what_a_person_entered_or_attached_keeps_a_run(site):
    names = ("plain", "owned", "noted", "granted", "secret", "trained", "deleted")
    send(site, *(one for name in names for one in whole_run(ago(90), name)), *whole_run(ago(1), "new"))
    site.write(
        (RUN + "owned", "ownership", owners("ana")),
        (RUN + "noted", PROPERTIES, site.aspect(RUN + "noted", PROPERTIES) | {"customProperties": {"cause": "disk"}}),
        (RUN + "secret", "confidentiality", {"confidential": True}),
        ("urn:li:mlModel:(urn:li:dataPlatform:x,m,PROD)", "mlModelProperties", {"trainingJobs": [RUN + "trained"]}),
    )
    ok(site.post("/v1/roles", {"name": "on-call", "grants": [{"privilege": "read", "urn": RUN + "granted"}]}))
    site.delete(RUN + "deleted")
    assert (expire(site), runs_left(site)) == ((1, 0), {"owned", "noted", "granted", "secret", "trained", "new"})
    site.delete(RUN + "owned", "ownership")
    site.delete("urn:li:mlModel:(urn:li:dataPlatform:x,m,PROD)")
    assert (expire(site), runs_left(site)) == ((2, 0), {"noted", "granted", "secret", "new"})
    assert '"name":"deleted"' in repr(contents(site.settings))
    site.write(described(ORDERS))
    expire(site, before=now_millis())
    assert ('"name":"deleted"' in repr(contents(site.settings)), findings(site.settings)) == (False, [])


def test_a_run_that_is_a_step_of_lineage_stays_until_a_later_one_has_its_edges(site):
    def step(days, inputs):
        def edges(listed):
            return [{"destinationUrn": one, "created": STAMP} for one in listed]

        own = f"{RUN}r{days}"
        site.write(
            *job_run(f"r{days}", JOB, "SUCCESS", ago(days)),
            (own, "dataProcessInstanceInput", {"inputs": [], "inputEdges": edges(inputs)}),
            (own, "dataProcessInstanceOutput", {"outputs": [], "outputEdges": edges([ORDERS])}),
        )
        return site.head()

    propagate_pii(site)
    site.write((RAW, "globalTags", tags("pii")), described(ORDERS))
    then, other = step(90, [RAW]), dataset("other")
    for days, inputs in ((80, [other]), (70, [RAW]), (1, [other])):
        step(days, inputs)
    past, head = (site.lineage(ORDERS, as_of=then), ok(site.get("/v1/tags", urn=ORDERS, as_of=then))), site.head()
    assert (expire(site), runs_left(site), tag_names(site, ORDERS)) == ((2, 0), {"r70", "r1"}, ["pii"])
    assert (site.lineage(ORDERS, as_of=then), ok(site.get("/v1/tags", urn=ORDERS, as_of=then))) == past
    assert site.entity(RUN + "r90", as_of=then)["aspects"] == {}
    assert {one["urn"] for one in site.changes(head)} == {RUN + "r90", RUN + "r80"}
    step(0, [RAW, other])
    assert (expire(site), tag_names(site, ORDERS), findings(site.settings)) == ((1, 0), ["pii"], [])


def test_the_bookkeeping_of_events_expires_with_runs_and_the_past_stays_readable(site):
    send(site, *whole_run(ago(3), "r3"))
    then = site.head()
    send(site, *whole_run(ago(2), "r2"), dated(ago(1), "stream", "START"))
    send(site, *(dated(ago(1) + n, "stream", "RUNNING", outputs=["mart"]) for n in range(1, 13)))
    send(site, dated(ago(1) + 20, "stream", inputs=["raw"], outputs=["mart"]))
    now = site.entity(urn("mart"))
    clocks = "SELECT count(*), count(DISTINCT node) FROM changes WHERE aspect = 'openLineageClock'"
    site.write(described(ORDERS))
    assert expire(site, "runs", before=now_millis()) == (2, 0)
    ((values, entities),) = site.sql(clocks)
    assert (values, site.entity(urn("mart"))) == (entities, now)
    assert "datasetProperties" in site.entity(urn("mart"), as_of=then)["aspects"]
    assert site.get(f"/aspects/{encoded(urn('mart'))}", aspect="openLineageClock", version=1).status_code == 410
    send(site, *whole_run(ago(0), "r0"))
    ok(site.post("/v1/purge", {"urn": urn("mart")}))
    assert findings(site.settings) == []


def test_the_job_leaves_a_run_whose_events_are_still_arriving(tmp_path):
    with open_site(tmp_path, retention=parse_ages(["30d"])) as site:
        start, end = whole_run(ago(90), "backfilled", ["people"], ["archive"])
        send(site, *whole_run(ago(1), "new"), start)
        run_job(site)
        assert send(site, end) == []
        run_job(site)
        assert (runs_left(site), origins(site, urn("archive"))) == ({"new"}, {urn("people")})
        send(site, *whole_run(ago(0), "newer"))
        run_job(site, days_ahead=31)
        assert runs_left(site) == {"newer"}


def test_an_expired_run_leaves_each_search_engine_and_its_tags_stay(tmp_path, back_ends):
    with open_site(tmp_path, retention=parse_ages(["30d"]), **back_ends) as site:
        propagate_pii(site)
        site.write((urn("people"), "globalTags", tags("pii")))
        send(site, *whole_run(ago(90), "old", ["people"], ["archive"]), *whole_run(ago(1), "new"))
        assert runs_left(site) == {"old", "new"}
        run_job(site)
        assert (runs_left(site), set(site.found(tag="pii"))) == ({"new"}, {urn("people"), urn("archive")})


def test_the_runs_of_a_limited_sender_expire_and_show_nothing_to_limited_readers(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.write(described(urn("raw")), described(urn("mart")))
        sender = admin.user("airflow", ("write", METALAKE))
        reader = admin.user("bo", ("read", METALAKE), ("read", urn("raw"), "deny"))
        send(sender, *(one for name in ("zanzibar", "renamed") for one in whole_run(ago(90), name)))
        send(sender, *whole_run(ago(1), "new"))
        admin.write((RUN + "renamed", "subTypes", {"typeNames": ["Backfill"]}))
        body = {"before": "2020-01-01", "expire": ["all"], "keep_history": True}
        assert sender.post("/v1/purge", body).status_code == 403
        assert (expire(admin), runs_left(sender)) == ((1, 0), {"renamed", "new"})
        paths = (("/v1/history", {}), ("/v1/diff", {"from": 1}), ("/v1/search", {}), ("/v1/entity", {"urn": job_urn()}))
        assert "zanzibar" not in repr([reader.changes(), *(ok(reader.get(path, **query)) for path, query in paths)])


def test_expiring_gives_most_of_the_pages_back(lite):
    def pages():
        return lite.sql("PRAGMA page_count")[0][0] - lite.sql("PRAGMA freelist_count")[0][0]

    send(lite, *whole_run(ago(1), "new"))
    empty = pages()
    lite.write(*(one for n in range(400) for one in job_run(f"{n:036}", job_urn(), "SUCCESS", ago(90) + n)))
    full = pages()
    assert expire(lite) == (400, 0)
    assert pages() - empty < 0.5 * (full - empty)
