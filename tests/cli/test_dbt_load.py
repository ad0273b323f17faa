"""What `lakemark load` takes for a dbt project, and what it says of one."""

import json

from tests.support.dbt_files import manifest, model, source


def test_a_target_folder_loads_and_a_wrong_one_is_refused(server):
    (target := server.folder / "target").mkdir()
    (server.folder / "dbt_project.yml").touch()
    assert "cannot read" in server.lakemark("load", ".", code=3).stderr
    (target / "manifest.json").touch()
    assert "manifest.json is not valid JSON" in server.lakemark("load", "target", "--dry-run", code=3).stderr
    assert "not for a dbt project" in server.lakemark("load", "target", "--merge", code=2).stderr

    project = manifest(source("people"), model("mart", "select *, 1 as [bold] from {people}"), adapter="sqlserver")
    (target / "manifest.json").write_text(json.dumps(project))
    assert "no system" in server.lakemark("load", "target", "--system", "absent", code=1).stderr
    assert server.head() == 0
    done = server.lakemark("load", "target/")
    assert "Loaded the dbt project shop on mssql: 1 model, 1 source." in done.stdout
    assert "db.public.mart: not traced: *" in done.stderr

    (target / "manifest.json").rename(server.folder / "prod.json")
    assert json.loads(server.lakemark("load", "prod.json", "--json").stdout)["counts"]["unchanged"] == 2
