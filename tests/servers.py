"""A Redis and an S3 server of the tests' own, on loopback."""

import json
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import boto3
import redis
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from scripts import programs
from tests.support import eventually, free_port

PARTS = ("master", "volume", "filer", "s3")


class Program:
    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="nbot-server-")), free_port()
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, stdout=log, stderr=log)
        eventually(self._accepts, 60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _accepts(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Redis(Program):
    password = "redis-secret-51c7"

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def command(self):
        options = {"bind": "127.0.0.1", "port": self.port, "save": "", "requirepass": self.password}
        return [programs.redis(), *(str(w) for k, v in options.items() for w in (f"--{k}", v))]

    def call(self, *words):
        with redis.Redis.from_url(self.url, decode_responses=True) as client:
            return client.execute_command(*words)


class S3(Program):
    key, secret, bucket = "nbot", "s3-secret-90d4e1", "nbot-files"

    def __enter__(self):
        super().__enter__()
        url = f"http://127.0.0.1:{self.port}"
        self.variables = {
            "NBOT_S3_URL": url,
            "NBOT_S3_BUCKET": self.bucket,
            "NBOT_S3_KEY": self.key,
            "NBOT_S3_SECRET": self.secret,
        }
        self.client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=url,
            aws_access_key_id=self.key,
            aws_secret_access_key=self.secret,
            config=Config(retries={"total_max_attempts": 1}),
        )
        eventually(self._takes_files, 60)
        return self

    def command(self):
        credentials = [{"accessKey": self.key, "secretKey": self.secret}]
        user = {"name": "nbot", "credentials": credentials, "actions": ["Admin"]}
        (self.folder / "users.json").write_text(json.dumps({"identities": [user]}))
        ports = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]
        options = {name: free_port() for name in ports} | {
            "s3.port": self.port,
            "s3.port.iceberg": 0,
            "s3.config": "users.json",
            "s3.localSocket": self.folder / "s3.sock",
            "filer.localSocket": self.folder / "filer.sock",
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 16,
            "volume.max": 32,
        }
        return [programs.seaweedfs(), "server", "-s3", *(f"-{k}={v}" for k, v in options.items())]

    def names(self):
        listed = self.client.list_objects_v2(Bucket=self.bucket).get("Contents", [])
        return {each["Key"] for each in listed}

    def _takes_files(self):
        with suppress(BotoCoreError, ClientError):
            self.client.create_bucket(Bucket=self.bucket)
        with suppress(BotoCoreError, ClientError):
            return self.client.put_object(Bucket=self.bucket, Key="probe", Body=b"probe")
