"""Object stores on 127.0.0.1, for the tests and the benchmarks. Each holds one bucket.

A client with no endpoint, region or key would ask a real service for it. So every URL comes from
a server's `url`, and is read only under `ENVIRONMENT`.
"""

import base64
import email.utils
import hmac
import http.client
import json
import os
import secrets
import socket
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import quote, urlencode

import pyarrow.fs

from tests.storage.gcs import GcsServer

BUCKET = "data"
_PROGRAMS = Path(os.environ["TFDATA_EXT_SERVERS"])  # tests/__init__.py gives it a default.
_AZURE_ACCOUNT, _AZURE_KEY = "account", secrets.token_bytes(32)


def _account_sas():
    fields = {"sp": "rwdlac", "ss": "b", "srt": "sco", "se": "2099-01-01", "sv": "2019-12-12"}
    signed = "{0}\n{sp}\n{ss}\n{srt}\n\n{se}\n\n\n{sv}\n".format(_AZURE_ACCOUNT, **fields)
    signature = base64.b64encode(hmac.digest(_AZURE_KEY, signed.encode(), "sha256"))
    return urlencode({**fields, "sig": signature})


ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "key" + secrets.token_hex(8),
    "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
    "AWS_SESSION_TOKEN": "",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AZURE_STORAGE_SAS_TOKEN": _account_sas(),
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    "no_proxy": "127.0.0.1",
    "NO_PROXY": "127.0.0.1",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __enter__(self):
        self.start()
        self.make_bucket()
        return self

    def __exit__(self, *error):
        self.stop()

    def upload(self, folder, prefix):
        """Copies the files below a local folder, with no markers for the folders."""
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())


class _Program(Server):
    """A server in its own process, which keeps its objects in `folder` across a restart."""

    def __init__(self, folder):
        self.folder, self.port = Path(folder), free_port()

    def request(self, method, target, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, target, body, headers or {})
            return connection.getresponse().status
        finally:
            connection.close()

    def _run(self, arguments, **variables):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **variables}
        with open(self.folder / "log", "ab") as log:
            self._process = subprocess.Popen(
                [self.program, *map(str, arguments)], env=environment, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                if self._is_ready():
                    return
            except ConnectionError:
                pass
            time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"{self.program} did not start:\n{(self.folder / 'log').read_text()}")

    def stop(self):
        self._process.kill()
        self._process.wait()


class Minio(_Program):
    program = _PROGRAMS / "minio/bin/minio"

    def start(self):
        self._run(
            ["server", self.folder / "objects", "--quiet", "--address", f"127.0.0.1:{self.port}"],
            MINIO_ROOT_USER=ENVIRONMENT["AWS_ACCESS_KEY_ID"],
            MINIO_ROOT_PASSWORD=ENVIRONMENT["AWS_SECRET_ACCESS_KEY"],
            MINIO_UPDATE="off",
            MINIO_BROWSER="off",
        )

    def _is_ready(self):
        return self.request("GET", "/minio/health/cluster") == 200

    def file_system(self, port=None):
        return pyarrow.fs.S3FileSystem(
            access_key=ENVIRONMENT["AWS_ACCESS_KEY_ID"],
            secret_key=ENVIRONMENT["AWS_SECRET_ACCESS_KEY"],
            endpoint_override=f"127.0.0.1:{port or self.port}",
            scheme="http",
            region="us-east-1",
            allow_bucket_creation=True,
            allow_delayed_open=True,
        )

    def make_bucket(self):
        self._files = self.file_system()
        self._files.create_dir(BUCKET)

    def __exit__(self, *error):
        del self._files  # One that outlives pyarrow's exit handler can hang it.
        self.stop()

    def url(self, key, port=None, bucket=BUCKET):
        options = f"endpoint_override=127.0.0.1:{port or self.port}&scheme=http&region=us-east-1"
        return f"s3://{bucket}/{key}?{options}"

    def make_public(self, prefix):
        """Lets anyone read a folder. It signs the request by Amazon's version 2."""
        rule = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
        rule["Resource"] = [f"arn:aws:s3:::{BUCKET}{own}" for own in ("", f"/{prefix}/*")]
        target, date = f"/{BUCKET}?policy", email.utils.formatdate(usegmt=True)
        key, secret = (ENVIRONMENT[f"AWS_{own}"] for own in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"))
        digest = hmac.digest(secret.encode(), f"PUT\n\n\n{date}\n{target}".encode(), "sha1")
        headers = {"Date": date, "Authorization": f"AWS {key}:{base64.b64encode(digest).decode()}"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        assert self.request("PUT", target, policy, headers) == 204

    def put(self, key, data):
        if key.endswith("/"):
            return self._files.create_dir(f"{BUCKET}/{key}")
        with self._files.open_output_stream(f"{BUCKET}/{key}", compression=None) as file:
            file.write(data)

    def delete(self, key):
        self._files.delete_file(f"{BUCKET}/{key}")


class Azurite(_Program):
    program = _PROGRAMS / "azurite/node_modules/.bin/azurite-blob"

    def start(self):
        address = ["--blobHost", "127.0.0.1", "--blobPort", self.port]
        flags = ["--silent", "--disableTelemetry", "--skipApiVersionCheck"]
        self._run(
            [*address, *flags, "--location", self.folder],
            AZURITE_ACCOUNTS=f"{_AZURE_ACCOUNT}:{base64.b64encode(_AZURE_KEY).decode()}",
        )

    def _is_ready(self):
        return bool(self.request("GET", "/"))

    def _call(self, method, path, query="", body=None, **headers):
        target = f"/{_AZURE_ACCOUNT}/{quote(path)}?{query}{ENVIRONMENT['AZURE_STORAGE_SAS_TOKEN']}"
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        status = self.request(method, target, body, headers)
        assert status in (201, 202), status

    def make_bucket(self, name=BUCKET, **headers):
        self._call("PUT", name, "restype=container&", **headers)

    def url(self, key, port=None, bucket=BUCKET):
        host = f"127.0.0.1:{port or self.port}"
        return f"abfs://{_AZURE_ACCOUNT}@{host}/{bucket}/{key}?enable_tls=false"

    def put(self, key, data, bucket=BUCKET):
        self._call("PUT", f"{bucket}/{key}", body=data, x_ms_blob_type="BlockBlob")

    def delete(self, key):
        self._call("DELETE", f"{BUCKET}/{key}")


class Gcs(Server):
    program = None

    def __init__(self, folder):
        self._server = GcsServer(BUCKET)
        self.port = self._server.server_address[1]

    def start(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def make_bucket(self):
        pass

    def url(self, key, port=None, bucket=BUCKET):
        options = f"endpoint_override=127.0.0.1:{port or self.port}&scheme=http"
        return f"gs://anonymous@{bucket}/{key}?{options}"

    def put(self, key, data):
        self._server.objects[key] = time.time_ns() // 1000, bytes(data)

    def delete(self, key):
        del self._server.objects[key]
