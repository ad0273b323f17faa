import pytest

from lakemark.model.errors import Invalid
from lakemark.model.locations import server_entry, servers_meant


@pytest.mark.parametrize(
    ("text", "entry", "meant"),
    [
        (" DB ", "DB", ("postgres", "db:5432")),
        ("ana:hunter2@127.0.0.1:6", "127.0.0.1:6", ("postgres", "localhost:6")),
        ("jdbc:postgresql://ana:hunter2@DB/shop?password=hunter2", "postgresql://db", ("postgres", "db:5432")),
        ("hive://Metastore:9083", "hive://metastore:9083", ("hive", "metastore")),
        ("arn:aws:glue:eu:1", "arn:aws:glue:eu:1", ("glue", "eu:1")),
        ("Our warehouse", "Our warehouse", ("Our warehouse", "")),
    ],
)
def test_a_server_is_kept_without_its_password_and_means_what_events_say(text, entry, meant):
    assert server_entry(text) == entry
    assert meant in servers_meant(entry, "postgres")


@pytest.mark.parametrize("text", ["", " ", "hive://", "a\x00b", "ana@"])
def test_a_server_needs_a_name(text):
    with pytest.raises(Invalid):
        server_entry(text)
