import pytest

from lakemark.model.type_changes import type_change


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ("integer", "bigint"),
        ("mediumint", "int(11)"),
        ("int unsigned", "bigint"),
        ("UINTEGER", "UBIGINT"),
        ("integer", "numeric(12,2)"),
        ("numeric(9)", "integer"),
        ("numeric(5,2)", "NUMERIC(precision=7, scale=3)"),
        ("INT64", "NUMBER(38,0)"),
        ("numeric(20,2)", "numeric"),
        ("real", "double precision"),
        ("character varying(20)", "VARCHAR(length=45)"),
        ("char(3)", "text"),
        ("tinytext", "text"),
        ("enum('a')", "enum('b','a')"),
        ("integer[]", "ARRAY<INT64>"),
        ("timestamp(0) without time zone", "timestamp"),
        ("datetime", "datetime(3)"),
    ],
)
def test_a_type_that_holds_all_of_anothers_values_is_wider(narrow, wide):
    assert (type_change(narrow, wide), type_change(wide, narrow)) == ("widened", "narrowed")


@pytest.mark.parametrize(
    ("one", "other", "change"),
    [
        ("integer", "text", "retyped"),
        ("numeric", "double", "retyped"),
        ("date", "timestamp", "retyped"),
        ("timestamp without time zone", "timestamp with time zone", "retyped"),
        ("text", "jsonb", "retyped"),
        ("integer[]", "text[]", "retyped"),
        ("integer", "integer[]", "retyped"),
        ("struct<a:int>", "struct<b:int>", "retyped"),
        ("int", "int unsigned", "narrowed"),
        ("numeric(5,2)", "numeric(5,3)", "narrowed"),
        ("INTEGER()", "int4", None),
        ("int(10)", "int(11)", None),
        ("timestamptz", "TIMESTAMP(timezone=True)", None),
        ("public.rating", "rating", None),
        ("ARRAY", "text[]", None),
        ("", "text", None),
    ],
)
def test_other_changes_are_the_same_both_ways(one, other, change):
    assert type_change(one, other) == type_change(other, one) == change
