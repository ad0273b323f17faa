from lakemark.formats.dbt_files import is_manifest


def test_what_datahubs_dbt_connector_wrote_is_no_manifest(public_data):
    assert not is_manifest(public_data / "datahub" / "dbt_test_target_platform_primary_siblings_golden.json")
