"""Reading tables that are files: on the server or on S3, as Parquet or as Delta."""
