import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lakemark.formats import hocon
from lakemark.formats.job_config import SeaTunnelJob, Unfilled
from lakemark.model import limits
from lakemark.model.errors import Invalid

CATALOGS = {"a": {"user": "ann", "empty": "", "db.port": "5432", "pö": "x"}, "b": {"user": "bob"}}
PASSWORDS = st.text() | st.lists(st.sampled_from(['"', '"""', "\\", "\n", "\r", "${user}", "é", "#", " "])).map("".join)


def fill(text, catalogs=CATALOGS, **options):
    return SeaTunnelJob(text, {}, **options).fill(catalogs)


def block(body):
    return f"source {{ Jdbc {{\nsourceId = a\n{body}\n}} }}"


@pytest.mark.parametrize(
    "job",
    [
        'source { Jdbc { sourceId = a, u = "<a>" }\n Jdbc { u = "<b>", sourceId = "b" } }',
        'source { Jdbc { sourceId = a, u = "<a>" } }\nsource { Jdbc { sourceId = b, u = "<b>" } }',
        'sink = [{ plugin_name = Jdbc, sourceId = a, u = "<a>" }, { plugin_name = Jdbc, sourceId = b, u = "<b>" }]',
        '{"transform": [{"sourceId": "a", "u": "<a>"}], "sink": {"Jdbc": [{"source\\u0049d": "b", "u": "<b>"}]}}',
        'source.Jdbc { sourceId = a, u = "<a>" }\nsink { Jdbc.sourceId = b, Jdbc.u = "<b>" }',
        'source += { sourceId = a, u = "<a>" }\nsource += { sourceId = a, sourceId = b, u = "<b>" }',
        'include required(file("x"))\nsink\n{ J : { sourceId = a, n = 1e+5, o { l = [["<a>"], { u = "<a>" },] } } }',
    ],
)
def test_each_block_is_filled_from_its_own_catalog(job):
    filled = fill(job.replace("<a>", "${user}").replace("<b>", "${user}"))
    assert (filled.text, filled.unfilled) == (job.replace("<a>", "ann").replace("<b>", "bob"), [])


@pytest.mark.parametrize(
    "job",
    [
        'source { Jdbc { u = "${user}" } }',
        'source { Jdbc { sourceId = null, u = "${user}" } }',
        'source { Jdbc { # sourceId = a\n u = "${user}" } }',
        'other { Jdbc { sourceId = a, u = "${user}" } }',
        'transform { FieldMapper { field_mapper { sourceId = a, u = "${user}" } } }',
        "",
    ],
)
def test_only_a_plugin_block_names_a_catalog(job):
    assert not SeaTunnelJob(job, {}).names_a_catalog
    assert fill(job).text == job


def test_everything_else_is_kept():
    job = (
        '\ufeff# ${user} "\r\nenv { n = "${user}" }\r\n'
        'sink {\tJ {  sourceId:a // ${user} }\r\n u\t=  "\\u00e9\\/ # // <>"  # é\r\n}\r\n K { u = ${user} } }'
    )
    filled = fill(job.replace("<>", "${user}"))
    assert (filled.text, filled.unfilled) == (job.replace("<>", "ann"), [])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('"${user}:${db.port}/${user}"', '"ann:5432/ann"'),
        ('"${p\\u00f6}"', '"x"'),
        ('"${empty}"', '""'),
        ("${user}", '"ann"'),
        ("${?user}", '"ann"'),
        ('${"db.port"}', '"5432"'),
        ('pre/${user} "and" ${db.port}s', 'pre/"ann" "and" "5432"s'),
        ('"""a\n"${user}""""', '"""a\n"ann""""'),
        ("${empty}${user}", '"ann"'),
        ('""${user}', '"ann"'),
        ('"""a\n"""${user}', '"a\\n""ann"'),
    ],
)
def test_placeholders_are_filled_in_every_kind_of_text(written, expected):
    assert fill(block(f"v = {written}")).text == block(f"v = {expected}")


@given(PASSWORDS.filter(lambda password: password != "******"))
def test_any_password_survives_json(password):
    job = json.dumps({"sink": [{"sourceId": "a", "p": "${p}", "in": {"list": ["\\${p}${user}"]}}]})
    filled = fill(job, {"a": {"p": password, "user": "ann"}}, is_json=True)
    assert json.loads(filled.text) == {"sink": [{"sourceId": "a", "p": password, "in": {"list": [f"\\{password}ann"]}}]}
    assert filled.unfilled == []


@given(PASSWORDS.filter(lambda password: password != "******"))
@pytest.mark.parametrize("written", ["${p}${p}", '"${p}"${p}', '"""${p}${p}"""', '"""${p}"""${p}', '${p}"""${p}"""'])
def test_any_password_survives_hocon(written, password):
    filled = fill(block(f"v = {written}"), {"a": {"p": password, "user": "ann"}})
    _, field = hocon.scan(filled.text)[0].value.fields[0].value.fields
    assert "".join(piece.text for piece in field.value.pieces) == password * 2


def test_what_stays_unfilled_is_listed_with_its_line():
    job = block('a = "${x} ${x}"\nb = """\n${y}"""\nc = ${?z}\n"${user}" = 1\nd = ${user} { e = 1 }')
    filled = fill(job)
    assert filled.text == job
    lines = [(3, "x"), (5, "y"), (6, "z"), (7, "user"), (8, "user")]
    assert filled.unfilled == [Unfilled(line, name, "a") for line, name in lines]


def test_a_masked_property_is_refused_only_where_it_is_used():
    catalogs = {"a": {"user": "ann", "p": "******"}}
    assert fill(block("u = ${user}"), catalogs).text == block('u = "ann"')
    with pytest.raises(Invalid, match='line 3: the server masks "p" of catalog "a"'):
        fill(block("u = ${p}"), catalogs)


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("", "outer"),
        ("env { metalake_type = x }", "outer"),
        ("env { metalake_url = null }", "outer"),
        ("env { metalake_url = ${?UNSET} }", "outer"),
        ("env { metalake_url = one }\nenv { METALAKE_URL = two }", "two"),
        ('env.metalake_url = "http://"${HOST}/x # comment', "http://h/x"),
    ],
)
def test_a_setting_comes_from_the_env_block_or_else_the_environment(job, expected):
    assert SeaTunnelJob(job, {"METALAKE_URL": "outer", "HOST": "h"}).setting("METALAKE_URL") == expected


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("\nsource {\n Jdbc {}", "line 2: this { is never closed"),
        ("a = 1\n}", "line 2: expected a key, not }"),
        ("a = [1}", "line 1: expected a comma or a new line, not }"),
        ('\na = "hunter2\n', "line 2: a string is not closed"),
        ('a = "hunter2\\q"', "line 1: a string has an unknown escape"),
        ('a = """hunter2', 'line 1: this """ is never closed'),
        ("a = ${hunter2\n}", "line 1: this ${ is never closed"),
        ("a = jdbc:hunter2", "line 1: expected a comma or a new line, not :; text with this character needs quotes"),
        ("hunter2\nb = 1", "line 1: a key must be followed by"),
        ("a =", "line 1: expected a value, but the file ends"),
        ("a = hunter2 {}", "line 1: text stands beside an object"),
        ("${a} = 1", "line 1: a substitution cannot be a key"),
        ("[]", "line 1: a job is an object"),
        ("{}\n{}", "line 2: there is text after"),
        ('sink { J {\nsourceId = "" } }', "line 2: sourceId is empty"),
        ("sink { J { sourceId = [a] } }", "line 1: sourceId must be text"),
        ("sink { J { sourceId = ${X} } }", 'line 1: sourceId needs the environment variable "X"'),
    ],
)
def test_a_malformed_job_is_refused_without_being_quoted(job, message):
    with pytest.raises(Invalid) as caught:
        fill(job)
    assert str(caught.value).startswith(message)
    assert "hunter2" not in str(caught.value)


def test_a_json_job_must_be_json():
    assert fill('\ufeff{"a": 1}', is_json=True).text == '\ufeff{"a": 1}'
    with pytest.raises(Invalid, match="line 2: not valid JSON"):
        fill('{\n"a" = 1}', is_json=True)


def test_nesting_is_limited():
    def nested(depth, value):
        return block(f"v = {'[' * (depth - 3)}{value}{']' * (depth - 3)}")

    assert fill(nested(limits.JSON_DEPTH, "${user}")).text == nested(limits.JSON_DEPTH, '"ann"')
    with pytest.raises(Invalid, match="line 3: objects and lists are nested more than 64 deep"):
        fill(nested(limits.JSON_DEPTH + 1, "1"))


@pytest.mark.parametrize(
    ("job", "filled"),
    [
        (lambda n: block('v = "' + "${" * 20 * n + '"'), 0),
        (lambda n: block("v = " + "${user}" * n), 20_000),
        (lambda n: block("v = " + "1./" * n + "1" * 20 * n), 0),
        (lambda n: block('v = """' + "${x}\n" * n + '"""'), 0),
        (lambda n: block("v = ${x}") + '\nsink.J { sourceId = a, u = "${user}" }' * (n // 4), 5_000),
    ],
)
def test_a_very_long_job_is_filled_whole(job, filled):
    text = job(20_000)
    result = fill(text).text
    assert result.count("ann") == filled
    assert filled or result == text


TOKENS = st.sampled_from([*'{}[]=:,."\\#$ \n', '"""', "${", "${user}", "sourceId", "a", "v=", "//", "include ", "null"])


@given(st.text() | st.lists(TOKENS).map("".join), st.booleans(), st.booleans())
def test_any_text_is_either_refused_or_read(text, inside_block, is_json):
    text = block(f"v = {text}") if inside_block else text
    result = text
    with suppress(Invalid):
        job = SeaTunnelJob(text, {}, is_json=is_json)
        job.setting("METALAKE_URL")
        result = job.fill({source_id: {} for source_id in job.source_ids()}).text
    assert result == text
