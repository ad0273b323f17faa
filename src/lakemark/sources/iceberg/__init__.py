"""Reading Iceberg catalogs and tables with PyIceberg."""
