from tests.support.build import dataset, described, tags

OLD, NEW = dataset("old"), dataset("new")


def roll_back(site, run, dry=False, safe=True):
    return site.action("runs", "rollback", runId=run, dryRun=dry, safe=safe)


def test_a_rollback_appends_changes_that_undo_the_run(site):
    site.write(described(OLD, "first"), run="one")
    site.write(described(OLD, "second"), (OLD, "globalTags", tags("a")), described(NEW), run="two")
    site.write(described(OLD, "third"), run="two")
    log = site.changes()
    assert roll_back(site, "two", dry=True)["entitiesAffected"] == 2
    assert site.changes() == log
    roll_back(site, "two")
    assert site.changes()[: len(log)] == log
    assert (site.aspect(OLD, "datasetProperties"), site.aspect(OLD, "globalTags")) == ({"description": "first"}, None)
    assert site.entity(NEW)["removed"]
    head = site.head()
    assert (roll_back(site, "two")["aspectsReverted"], site.head()) == (0, head)


def test_runs_can_be_rolled_back_one_after_another(site):
    for run in ("one", "two", "three"):
        site.write(described(OLD, run), run=run)
    roll_back(site, "three")
    roll_back(site, "two")
    assert site.aspect(OLD, "datasetProperties") == {"description": "one"}
    roll_back(site, "one", safe=False)
    assert not site.exists(OLD)


def test_a_run_that_changed_nothing_has_nothing_to_undo(site):
    site.write(described(OLD, "same"), run="one")
    site.write(described(OLD, "same"), run="two")
    assert roll_back(site, "two", safe=False)["aspectsReverted"] == 0
    assert site.aspect(OLD, "datasetProperties") == {"description": "same"}


def test_later_changes_by_others_stay_and_are_reported(site):
    site.write(described(NEW, "ingested"), run="one")
    site.write(described(NEW, "edited"))
    assert roll_back(site, "one")["unsafeEntities"] == [{"urn": NEW}]
    assert site.aspect(NEW, "datasetProperties") == {"description": "edited"}


def test_runs_are_listed_newest_first_with_their_rows(site):
    site.write(described(OLD), run="one")
    site.write((OLD, "globalTags", tags("a")), run="two")
    assert [(run["runId"], run["rows"]) for run in site.action("runs", "list")] == [("two", 1), ("one", 4)]
    (row,) = site.action("runs", "describe", runId="two", includeAspect=True)
    assert (row["urn"], row["aspectName"], row["aspect"]) == (OLD, "globalTags", tags("a"))
