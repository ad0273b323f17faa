import subprocess
import sys

import pytest

from lakemark.model.addresses import Address
from lakemark.model.errors import Invalid
from lakemark.model.secret_masks import masked
from lakemark.sources.registry import address_of, parse_url, stored_as


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("postgresql://etl:p%40ss@DB/shop", Address("postgres", "db", 5432, "shop", "etl", "p@ss")),
        ("postgres://etl@[::1]:6/a%2Fb?sslmode=require", Address("postgres", "::1", 6, "a/b", "etl", "", "require")),
        (
            "jdbc:mysql://db?user=u&password=p&sslMode=VERIFY_CA",
            Address("mysql", "db", 3306, "", "u", "p", "verify-ca"),
        ),
        ("mariadb+pymysql://u@db/shop?useSSL=true", Address("mariadb", "db", 3306, "shop", "u", "", "require")),
        ("sqlite:////data/shop.db", Address("sqlite", "", 0, "/data/shop.db")),
    ],
)
def test_a_url_survives_being_stored_as_jdbc_properties(url, address):
    assert parse_url(url) == address == address_of(stored_as(address))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://etl:hunter2@db",
        "postgresql://:hunter2@db/shop",
        "postgresql://etl:hunter2@/shop",
        "postgresql://etl:hunter2@db:port/shop",
        "postgresql://etl:hunter2@one,two/shop",
        "postgresql://etl:hunter2/x@db/shop",
        "postgresql://etl:hunter2@db/shop?passfile=x",
        "postgresql://etl:hunter2@db/shop?sslmode=maybe",
        "postgresql://etl:hunter2%00@db/shop",
        "oracle://etl:hunter2@db/shop",
        "sqlite:///shop.db",
        "postgresql://etl:hunter2@db/shop?sslrootcert=/etc/passwd",
        "file://data/lake",
        "s3://key:hunter2/x@bucket/lake",
        "s3://key:hunter2@bucket:9000/lake",
        "s3://key:hunter2@bucket/lake?endpoint=ftp://store",
        "s3://key:hunter2@bucket/lake?region=evil.test/",
        "s3://:hunter2@bucket/lake",
        "iceberg+sqlite:////data/catalog.db?py-io-impl=hunter2",
        "iceberg+sqlite:////data/catalog.db?s3.secret-access-key=hunter2",
        "iceberg+thrift://hunter2@metastore",
    ],
)
def test_a_bad_url_is_refused_without_quoting_its_password(url):
    with pytest.raises(Invalid) as refusal:
        parse_url(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "duckdb:////data/shop.duckdb",
        "file:///data/my%20lake",
        "s3://key:hunter2@bucket/a%20b/c?region=eu-west-1&session_token=hunter2",
        "s3://bucket?endpoint=http://[::1]:9000",
        "iceberg+https://:hunter2@host/api/catalog?warehouse=lake",
        "iceberg+postgresql://u:hunter2@db/meta?sslmode=require&s3.access-key-id=k&s3.secret-access-key=a%26hunter2",
        "iceberg+sqlite:////data/catalog.db?catalog=lake&s3.region=eu-west-1",
    ],
)
def test_a_lakehouse_url_is_stored_whole_with_its_secrets_masked(url):
    address = parse_url(url)
    shown = {name: masked(name, value) for name, value in stored_as(address).items()}
    assert (address_of(stored_as(address)), address_of(shown).place) == (address, address.place)
    assert "hunter2" not in f"{shown} {address}"


def test_reading_a_url_loads_no_library():
    libraries = {
        "botocore",
        "deltalake",
        "duckdb",
        "psycopg",
        "pyarrow",
        "pyiceberg",
        "pymysql",
        "sqlalchemy",
        "sqlglot",
    }
    script = "import sys, lakemark.sources.registry as r; r.parse_url('file:///a'); print(*sys.modules)"
    loaded = subprocess.run((sys.executable, "-c", script), capture_output=True, text=True, check=True).stdout.split()
    assert libraries.isdisjoint(loaded)
