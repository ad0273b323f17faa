"""Lightbend's config library, the base of SeaTunnel's parser, reads a job the same before and after `resolve`."""

import json
from pathlib import Path

import pytest

from lakemark.formats.hocon_includes import ExpandedJob
from lakemark.formats.job_config import SeaTunnelJob
from tests.support.java import run_java

pytestmark = [pytest.mark.heavy, pytest.mark.slow]
FILES = {
    "a.conf": "a = 1, o { x = 1 } # no line end",
    "empty.conf": "",
    "braces.conf": "\ufeff// before\r\n{ b = 2,\r\n o.y = 2, }\r\n// after",
    "all.conf": "first = conf",
    "all.json": '{"first": "json", "second": "json", "a.b": [1, {"c": null}]}',
    "all.properties": "first=properties\nsecond=properties\nthird=properties",
    "other.txt": "never = read",
    "deep/outer.conf": 'include "inner"\ninclude "../a.conf"\ninclude file("top.conf")',
    "deep/inner.conf": "inner = é",
    "appends.conf": "list += 2",
    "of_root.conf": "copy = ${root}",
    "of_own.conf": "own = 1, copy = ${own}",
    "of_neighbour.conf": "copy = [{ v = ${near.x} }]",
    "passes_on.conf": 'near.x = 5\ninclude "of_neighbour.conf"',
}
JOBS = [
    'a = 0, o.z = 0\ninclude "a.conf"\no.x = 3',
    'p = 1, include "empty.conf", include "missing.conf", include "braces.conf", q = 2',
    '{ include "a.conf" # why\n, include "missing" }',
    'o { include "missing", }, p { include "braces"}, l = [{ include "a" }, { include "empty" }]',
    'include "all"',
    'include "all.json"\ninclude "other.txt"',
    'include\n required( "deep/outer.conf" )\nagain { include required(file( """jobs/a.conf""" )) }',
    'include file("a.conf")\ninclude classpath("none.conf")',
    'list = [1]\ninclude "appends"\no { list = [0]\ninclude "appends" }',
    'root = 7\no { include "of_root" }\ninclude "of_own"',
    'own = 9\no { include "of_own" }',
    'near.x = 0\no { include "of_neighbour"\nnear.x = 4 }\np { include "passes_on" }',
    'included = 1, "include x" = 2, v = include "a.conf"',
]
PASSWORDS = ["Abc!@#135_seatunnel", 'a"b\\c\n', '"""', "${user}", "é ☃ // #", "", '"']
SPELLINGS = 'sourceId = c, bare = ${p}, quoted = "<${p}>", triple = """<${p}>""", joined = ${p}${p}'


def write(name, text):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def test_includes_and_passwords_mean_the_same_to_the_real_parser(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("top.conf", "top = here")
    for name, text in FILES.items():
        write(f"jobs/{name}", text)
    written = [write(f"jobs/{number}.conf", job) for number, job in enumerate(JOBS)]
    moved = [write(f"moved/{path.name}", ExpandedJob(path).text) for path in written]
    write("login.conf", SPELLINGS)
    job = SeaTunnelJob(ExpandedJob(write("job.conf", 'source { Jdbc { include "login" } }')).text, {})
    filled = [write(f"filled/{n}.conf", job.fill({"c": {"p": p}}).text) for n, p in enumerate(PASSWORDS)]

    paths = [*written, *moved, *filled]
    read = dict(zip(paths, map(json.loads, run_java("hocon", "ReadHocon.java", *paths).splitlines()), strict=True))
    assert [read[path] for path in moved] == [read[path] for path in written]
    assert read[moved[6]].keys() == {"inner", "a", "o", "top", "again"}
    assert [read[path]["source"]["Jdbc"] for path in filled] == [
        {"sourceId": "c", "bare": p, "quoted": f"<{p}>", "triple": f"<{p}>", "joined": p * 2} for p in PASSWORDS
    ]
