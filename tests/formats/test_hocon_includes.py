"""tests/clients/test_hocon_library.py compares the meaning of includes with the real parser's."""

from pathlib import Path

import pytest

from lakemark.formats.hocon_includes import ExpandedJob
from lakemark.model import limits
from lakemark.model.errors import Invalid


@pytest.fixture
def expand(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def expand(job, **files):
        for name, content in {"job": job, **files}.items():
            Path(f"{name}.conf").write_bytes(content if isinstance(content, bytes) else content.encode())
        return ExpandedJob(Path("job.conf"))

    return expand


def test_each_line_knows_where_it_was_written(expand):
    job = expand('a = 1\no { b = 2, include\n"one", e = 5 }\nf = 6', one='\n{\nc = 3\ninclude "two" }', two="d = 4")
    places = {text.strip(" ,}"): job.place(line) for line, text in enumerate(job.text.split("\n"), 1) if "=" in text}
    assert places == {
        "a = 1": "job.conf: line 1",
        "o { b = 2": "job.conf: line 2",
        "c = 3": "one.conf: line 3",
        "d = 4": "two.conf: line 1",
        "e = 5": "job.conf: line 3",
        "f = 6": "job.conf: line 4",
    }


@pytest.mark.parametrize("target", ['url("URL")', '"URL"', 'required(url("URL"))'])
def test_a_url_is_kept_and_neither_fetched_nor_repeated(expand, target):
    text = f"include {target}, a = 1".replace("URL", "http://ann:s3cret@host.invalid/a.conf")
    job = expand(text)
    assert job.text == text
    assert job.warnings == ["job.conf: line 1: a URL is never fetched, so nothing that it includes is filled"]


def test_a_missing_file_is_left_out_with_a_warning(expand):
    job = expand('a = 1\ninclude "../gone"')
    assert job.text == "a = 1\n"
    assert job.warnings == ["job.conf: line 2: there is no file ../gone.conf, so the include is left out"]


def test_a_file_that_would_change_its_meaning_stays_an_include(expand, tmp_path):
    job = expand('env { include "one" }', one="a = 1, b = ${a}")
    assert f'include required(file("{tmp_path}/one.conf"))' in job.text
    assert "one.conf stays an include and is not filled" in job.warnings[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "job.conf: line 1: there is no file one.conf, and the include is required"),
        ({"one": '\ninclude "./job.conf"'}, "one.conf: line 2: job.conf would include itself"),
        ({"one": '\np = "s3cret'}, "one.conf: line 2: a string is not closed"),
        ({"one": b"\np = s3cret\xff"}, "one.conf: line 2: this is not UTF-8"),
        ({"one": "include required(s3cret)"}, "one.conf: line 1: an include looks like"),
        ({"one": 'include file("s3cret"'}, "one.conf: line 1: an include looks like"),
        ({"one": 'include required("\\u0000")'}, "one.conf: line 1: there is no file"),
        ({"one": f'include "{"x" * 300}"'}, "one.conf: line 1: cannot read x"),
        ({"one": "[1]"}, "one.conf: line 1: a job is an object"),
        ({"one": 'include "two"\n' * 40, "two": 'include "end"\n' * 40, "end": ""}, "more than 1,000 files"),
        ({"one": 'include "end"\n' * 2, "end": "#" * (limits.INCLUDED_BYTES // 2)}, "more than 16,777,216 bytes"),
        ({"one": 'include "f0"', **{f"f{n}": f'include "f{n + 1}"' for n in range(50)}}, "nested more than 50 deep"),
    ],
)
def test_what_cannot_be_included_is_refused_with_its_place(expand, files, message):
    with pytest.raises(Invalid, match=message) as refusal:
        expand('include required("one")', **files)
    assert "s3cret" not in str(refusal.value)
