"""An S3 server on loopback."""

import logging
from contextlib import contextmanager

import boto3
from moto.server import ThreadedMotoServer

SECRET = "s3cr3t+key"


class S3:
    def __init__(self, port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}"
        keys = {"aws_access_key_id": "key", "aws_secret_access_key": SECRET}
        self.client = boto3.client("s3", endpoint_url=self.endpoint, region_name="us-east-1", **keys)

    def upload(self, folder, bucket):
        """To a new bucket, under the folder's name."""
        self.client.create_bucket(Bucket=bucket)
        for path in (path for path in folder.rglob("*") if path.is_file()):
            self.client.put_object(Bucket=bucket, Key=str(path.relative_to(folder.parent)), Body=path.read_bytes())


@contextmanager
def running_s3():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield S3(server.get_host_and_port()[1])
    finally:
        server.stop()
