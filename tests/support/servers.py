"""Real PostgreSQL, Redis and S3 servers on loopback, each with a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import boto3
import httpx
import psutil
import psycopg
import redis

from tests.support import require, wait_for

# Debian keeps PostgreSQL's programs off the PATH, and `.ci/run` puts MinIO's in the checkout.
_FOLDERS = [
    os.environ["PATH"],
    *Path("/usr/lib/postgresql").glob("*/bin"),
    Path(__file__).parents[2] / ".servers" / "bin",
]


def program(name):
    found = shutil.which(name, path=os.pathsep.join(map(str, _FOLDERS)))
    require(found, f"There is no {name} on the PATH.")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """A restart keeps the port and the data. `parent` is where its folder is made."""

    user = None
    stop_signal = signal.SIGTERM

    def __init__(self, parent=None):
        self.folder = Path(tempfile.mkdtemp(prefix="twoclicks-test-", dir=parent))
        self.port = free_port()
        self.process = None

    def start(self):
        command, environment = self._command()
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.folder, env=os.environ | environment, user=self.user
            )
        wait_for(lambda: self.process.poll() is not None or self._answers())
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self

    def kill(self):
        """It and its children at once."""
        with suppress(psutil.NoSuchProcess):
            for process in [self.process, *psutil.Process(self.process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()

    def close(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
        shutil.rmtree(self.folder)


class PostgreSQL(Server):
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    stop_signal = signal.SIGINT

    def url(self, database):
        return f"postgresql://twoclicks@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _command(self):
        data = self.folder / "data"
        if not data.exists():
            if self.user:
                shutil.chown(self.folder, self.user)
            # A collation by language, as the official image has.
            options = [
                "--no-sync",
                "--encoding=UTF8",
                "--locale=C",
                "--locale-provider=icu",
                "--icu-locale=en-US",
            ]
            command = [program("initdb"), "--username=twoclicks", "--auth=trust", *options, data]
            subprocess.run(command, check=True, capture_output=True, cwd=self.folder, user=self.user)
        return [program("postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""], {}

    def _answers(self):
        with suppress(psycopg.OperationalError):
            self.execute("SELECT 1")
            return True


class Redis(Server):
    DATABASES = 1000

    def url(self, number=0):
        return f"redis://127.0.0.1:{self.port}/{number}"

    def _command(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--databases", str(self.DATABASES)]
        return [program("redis-server"), *options, "--save", ""], {}

    def _answers(self):
        with suppress(redis.ConnectionError), redis.from_url(self.url()) as client:
            return client.ping()


class S3(Server):
    BUCKET = "twoclicks"
    _KEY, _SECRET = "twoclicks", "only-for-tests"
    stop_signal = signal.SIGKILL  # It would wait five seconds for open connections.

    @property
    def environment(self):
        """What a client needs. It must never look for keys anywhere else."""
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": self._KEY,
            "AWS_SECRET_ACCESS_KEY": self._SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        super().start()
        keys = {"aws_access_key_id": self._KEY, "aws_secret_access_key": self._SECRET}
        client = boto3.Session(**keys).client("s3", endpoint_url=self.environment["AWS_ENDPOINT_URL"])
        with suppress(client.exceptions.BucketAlreadyOwnedByYou):
            client.create_bucket(Bucket=self.BUCKET)
        return self

    def _command(self):
        settings = {"ROOT_USER": self._KEY, "ROOT_PASSWORD": self._SECRET, "BROWSER": "off", "UPDATE": "off"}
        command = [program("minio"), "server", "data", "--address", f"127.0.0.1:{self.port}"]
        options = ["--quiet", "--certs-dir", "certificates"]
        return [*command, *options], {f"MINIO_{name}": value for name, value in settings.items()}

    def _answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/minio/health/cluster").is_success
