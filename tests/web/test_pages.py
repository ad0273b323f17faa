import csv
import html
import io
import re
from urllib.parse import urlsplit

import pytest

from lakemark.server import demo
from lakemark.server.demo.aspects import urn_of
from lakemark.web import WEB
from tests.support.api import ok
from tests.support.build import dataset, described, tags
from tests.support.secured import ADMIN_TOKEN, METALAKE, secured_site

OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}
ODD = [
    "",
    "0",
    "-1",
    "9" * 30,
    "x",
    "urn:li:tag:pii",
    "urn:li:dataset:(",
    "urn:li:nothing:x",
    "2020-01-01",
    "\u2028é/%",
    "a\x00",
]


def post(site, path, headers=OWN_PAGE, **fields):
    return site.request("POST", path, data=fields, headers=headers)


def walk(site, each=4):
    """Follows the pages' own links, a few for each route and kind of entity, and gives every reply."""
    queue, taken, replies = ["/"], {}, {}
    for path in queue:
        replies[path] = reply = site.request("GET", path)
        for found in map(html.unescape, re.findall(r'href="(/[^"#]*)"', reply.text)):
            sort = urlsplit(found).path, tuple(re.findall(r"(\w+)=(?:urn:li:(\w+))?", found)[:3])
            if found not in taken.setdefault(sort, []) and len(taken[sort]) < each:
                taken[sort].append(found)
                queue.append(found)
    return replies


@pytest.fixture
def shop(lite):
    lite.run(demo.fill(lite.services.catalog))
    return lite


def test_every_link_of_the_demo_leads_to_a_page_with_a_strict_policy(site):
    site.run(demo.fill(site.services.catalog))
    replies = walk(site, each=1)
    assert len(replies) > 80
    assert {path: reply.status_code for path, reply in replies.items() if reply.status_code != 200} == {}
    pages = [reply for reply in replies.values() if reply.headers["content-type"].startswith("text/html")]
    for reply in pages:
        assert "default-src 'none'; script-src 'self'; style-src 'self'" in reply.headers["content-security-policy"]
        assert not re.search(r"<script(?![^>]* src=)|<[^>]* (style|on[a-z]+)=", reply.text)


def test_a_limited_user_meets_no_hidden_name_and_no_dead_link(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.site.run(demo.fill(admin.site.services.catalog))
        replies = walk(admin.user("reader", ("read", urn_of("warehouse")), ("read", "pii", "deny")), each=2)
        assert {path for path, reply in replies.items() if reply.status_code != 200} == set()
        text = "".join(reply.text for reply in replies.values())
        assert "email_hash" in text
        assert not re.search("ship_address|page_views|copy_customers|greeting</|Weekly trading", text)


def test_the_demo_fills_only_an_empty_catalog(shop):
    head = shop.head()
    shop.run(demo.fill(shop.services.catalog))
    assert shop.head() == head


@pytest.mark.parametrize(
    "headers", [{}, {"Origin": "http://elsewhere.test"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}]
)
def test_no_form_is_taken_from_another_site(tmp_path, headers):
    with secured_site(tmp_path) as admin:
        cookie = {"Cookie": f"lakemark_session={ADMIN_TOKEN}"}
        paths = [re.sub(r"{.*}", "create", route.path) for route in WEB.build().routes if "POST" in route.methods]
        assert len(paths) > 10
        assert {post(admin.site, path, cookie | headers, name="x").status_code for path in paths} == {403}
        assert post(admin.site, "/ui/tags", cookie | {"Origin": "http://localhost"}, name="x").status_code == 303
        assert admin.site.request("GET", "/v1/me", headers=cookie).status_code == 401


@pytest.mark.parametrize("target", ["//elsewhere.test", "https://elsewhere.test/ui/", "/ui/\r\nSet-Cookie: a=b"])
def test_a_login_leads_only_to_our_own_pages(tmp_path, target):
    with secured_site(tmp_path) as admin:
        reply = post(admin.site, "/ui/login", password=ADMIN_TOKEN, next=target)
        assert reply.headers["location"] == "/"
        assert "HttpOnly; SameSite=Lax" in reply.headers["set-cookie"]
        assert post(admin.site, "/ui/login", name="admin", password="wrong").status_code == 401


def test_the_download_has_all_that_a_tag_covers_and_no_formula(lite):
    lite.write(
        *(described(dataset(f"t{n}"), "=1+1") for n in range(2100)),
        ("urn:li:dataPlatform:hive", "globalTags", tags("gold")),
    )
    reply = lite.get("/ui/search.csv", tag="gold", kind="dataset")
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    assert len({row["urn"] for row in rows}) == len(rows) == 2100
    assert {(row["description"], row["tags"]) for row in rows} == {("'=1+1", "gold (inherited)")}
    assert lite.get("/ui/browse", urn="urn:li:dataPlatform:hive").text.count('class="name"') == 100


def test_tags_and_terms_are_created_renamed_and_deleted(shop):
    assert post(shop, "/ui/tags", name="pii").status_code == 409
    assert post(shop, "/ui/edit/name", urn="urn:li:tag:pii", name="personal").status_code == 303
    assert shop.search(tag="personal")["total"] == 10
    post(shop, "/ui/edit/propagate", urn="urn:li:tag:pii")
    assert shop.search(tag="personal")["total"] == 4
    post(shop, "/ui/edit/delete", urn="urn:li:tag:pii")
    assert ok(shop.get("/v1/tags", urn=urn_of("page_views.ip_address")))["tags"] == []
    assert post(shop, "/ui/edit/delete", urn=urn_of("orders")).status_code == 400

    group = post(shop, "/ui/glossary", name="Money", is_group="on").headers["location"].partition("=")[2]
    term = post(shop, "/ui/glossary", name="Margin", group=group).headers["location"].partition("=")[2]
    post(shop, "/ui/edit/name", urn=term, name="Gross margin")
    post(shop, "/ui/edit/term", urn=urn_of("orders.total"), term=term)
    assert "Gross margin" in shop.get("/ui/entity", urn=group).text
    assert "term Gross margin on column total added" in shop.get("/ui/history", urn=urn_of("orders")).text


def test_no_page_shows_a_database_s_password(lite, new_postgres):
    server = urlsplit(new_postgres())
    fields = {"engine": "postgresql", "host": f"{server.hostname}:{server.port}", "database": server.path[1:]}
    reply = post(lite, "/ui/sources/register", **fields, name="shop", user=server.username, password="hunter2 @/#")
    assert ok(lite.get(reply.headers["location"].replace("/ui/", "/v1/"), wait=60))["status"] == "succeeded"
    replies = walk(lite, each=1)
    assert any(path.startswith("/ui/source?") for path in replies)
    assert not any("hunter2" in reply.text for reply in replies.values())


def test_a_webhook_is_made_paused_and_deleted(tmp_path):
    with secured_site(tmp_path, webhook_allow=("127.0.0.1",)) as admin:
        made = post(admin, "/ui/admin/webhooks", do="create", url="http://127.0.0.1:9/secret-path", kinds="chart")
        assert "Copy the signing secret" in made.text and "secret-path" not in made.text
        post(admin, "/ui/admin/webhooks", do="pause", id=1)
        assert "Paused" in admin.get("/ui/admin/webhooks").text
        assert "Webhook 1" in admin.get("/ui/admin/status").text
        assert admin.user("reader", ("read", METALAKE)).get("/ui/admin/status").status_code == 403
        post(admin, "/ui/admin/webhooks", do="delete", id=1)
        assert ok(admin.get("/v1/webhooks"))["webhooks"] == []


def test_odd_parameters_and_fields_cause_no_server_error(shop):
    names = [
        "q",
        "page",
        "as_of",
        "cursor",
        "from",
        "to",
        "tag",
        "kind",
        "find",
        "start",
        "count",
        "under",
        "side",
        "column",
        "metalake",
    ]
    reading = [r.path for r in WEB.build().routes if "GET" in r.methods and "{" not in r.path]
    for n, odd in enumerate(ODD):
        for path in reading:
            for params in (
                {"urn": odd, "from": 0},
                {"urn": urn_of("orders"), "from": 0} | dict.fromkeys(names[n % 3 :: 3], odd),
            ):
                assert shop.get(path, **params).status_code < 500, (path, params)
    edits = ["description", "name", "tag", "untag", "term", "unterm", "owner", "unowner", "block", "propagate"]
    edits += ["domain", "undomain", "move"]
    forms = [
        *(f"edit/{what}" for what in edits),
        "tags",
        "glossary",
        "domains",
        "upload",
        "admin/tokens",
        "admin/roles/grant",
    ]
    fields = [
        "description",
        "name",
        "tag",
        "term",
        "owner",
        "role",
        "upstream",
        "domain",
        "parent",
        "choice",
        "group",
        "days",
        "on",
        "privilege",
        "effect",
    ]
    for odd in ODD:
        for form in forms:
            for urn in (odd, urn_of("orders.total")):
                given = dict.fromkeys(fields, odd) | {"urn": urn, "kind": "corpuser", "metalake": "default"}
                reply = post(shop, f"/ui/{form}", **given)
                assert reply.status_code < 500, (form, given)
                assert not re.search(r"regex|\[\^|A-Za-z", reply.text), (form, given)
