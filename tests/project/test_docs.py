import json
import re
import shlex
import subprocess
from pathlib import Path

import typer

from lakemark.cli.main import app
from lakemark.model import limits
from lakemark.model.registry import Registry
from tests.support.api import ok
from tests.support.server import Server

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
COMMANDS = typer.main.get_command(app).commands


def page(name):
    return (DOCS / name).read_text()


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def prose(path):
    """Without the code blocks, in which a comment looks like a heading."""
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)


def links(path):
    """The file and the anchor of each link within the repository."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(path))
    return [((path.parent / (target or path.name)).resolve(), anchor) for target, anchor in found]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def examples(name):
    """The words of each `lakemark` and `curl` command on a page, with the output that the page shows for it."""
    for language, block in re.findall(r"```(sh|console)\n(.*?)```", page(name), re.DOTALL):
        if language == "console":
            steps = [step.split("\n", 1) for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]
        else:
            steps = [(command, "...") for command in re.split(r"\n(?=\w)", block)]
        for command, shown in steps:
            if command.startswith(("lakemark ", "curl ")):
                yield shlex.split(command.replace("examples/", f"{ROOT}/examples/"), comments=True), shown


def run_examples(server, name):
    found = list(examples(name))
    for (program, *words), shown in found:
        if program == "curl":
            command = ["curl", "--fail", *(word.replace("localhost:8090", server.url) for word in words)]
            done = subprocess.run(command, check=True, capture_output=True, text=True, env=server.environment)
        else:
            done = server.lakemark(*words)
        assert done.stdout, (name, words)
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(pattern, " ".join(done.stdout.split())), (name, words, done.stdout)
    return len(found)


def test_every_command_setting_limit_and_route_is_documented(lite):
    assert [name for name in COMMANDS if f"`lakemark {name}" not in page("reference/cli.md")] == []
    settings = page("reference/configuration.md")
    assert [option.opts for option in COMMANDS["serve"].params if f"`{option.opts[0]}`" not in settings] == []
    stated = set(re.findall(r"\d(?:[\d,]*\d)?", page("reference/limits.md")))
    assert [name for name, value in vars(limits).items() if name.isupper() and f"{value:,}" not in stated] == []
    routes = page("reference/api.md")
    assert [path for path in ok(lite.get("/v1/openapi.json"))["paths"] if path not in routes] == []


def test_links_lead_somewhere():
    for path in (ROOT / "README.md", *DOCS.rglob("*.md")):
        for target, anchor in links(path):
            assert target.is_file(), (path, target)
            assert not anchor or anchor in anchors(target), (path, target, anchor)


def test_the_index_links_to_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {index, *(target for target, _ in links(index))} == set()


def test_the_examples_run_on_the_demo_and_print_what_is_shown(tmp_path):
    concepts = sorted(path.relative_to(DOCS) for path in DOCS.glob("concepts/*.md"))
    with Server(tmp_path, "--demo") as server:
        assert run_examples(server, "../README.md")
        assert sum(run_examples(server, name) for name in concepts)
        for name in ("reference/api.md", "reference/protocols/graphql.md", "getting-started.md"):
            assert run_examples(server, name)
        # Last, as the sample file has a second table called "customers".
        assert run_examples(server, "how-to/ingest-with-datahub.md")


def test_the_csv_guide_runs(tmp_path):
    guide = "how-to/load-csv.md"
    for name, text in zip(("structures.csv", "fields.csv"), blocks(guide, "csv"), strict=True):
        (tmp_path / name).write_text(text)
    with Server(tmp_path) as server:
        assert run_examples(server, guide)
        assert json.loads(server.lakemark("get", "contacts.email", "--json").stdout)["kind"] == "schemaField"


def test_the_registry_example_is_valid():
    assert "retention" in Registry({"example": blocks("reference/registry.md", "json")[0].encode()}).aspects
