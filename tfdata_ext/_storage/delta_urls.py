"""Between a location and the address that `deltalake` has for it, which has its own client."""

import contextlib
import dataclasses
import os
import re
import subprocess
from collections.abc import Mapping
from urllib.parse import quote, unquote

import pyarrow.fs

from tfdata_ext._base import interruptible
from tfdata_ext._storage.location import Location, StoreLocation
from tfdata_ext._storage.store import patience_milliseconds
from tfdata_ext._storage.table_urls import azure_settings, beside, is_uri, with_settings
from tfdata_ext._storage.url import ACCOUNT_VARIABLE, Url

_AZURE_SECRETS = ("AZURE_STORAGE_SAS_TOKEN", "AZURE_CLIENT_SECRET", "AZURE_FEDERATED_TOKEN_FILE")
_ASK_FOR_TOKEN = ("az", "account", "get-access-token", "--resource", "https://storage.azure.com")
_SECONDS_FOR_TOKEN = 30


def _retries() -> dict[str, str]:
    """As our own. By default it gives up after ten, which may take only three seconds."""
    return {
        "retry_timeout": f"{patience_milliseconds()}ms",
        "max_retries": str(2**31),
        "backoff_config.max_backoff": "2s",
    }


def _endpoint(options: Mapping[str, str]) -> str | None:
    endpoint = options.get("endpoint_override")
    if endpoint and "://" not in endpoint:
        return f"{options.get('scheme', 'https')}://{endpoint}"
    return endpoint


def _duration(seconds: str | None) -> str | None:
    return seconds and f"{round(float(seconds) * 1000)}ms"


def _s3_options(url: Url) -> dict[str, str | None]:
    options = url.options
    endpoint = (
        _endpoint(options) or os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    )
    region = options.get("region")
    if not region and not endpoint:
        # As Arrow does for the files. `deltalake` would take the machine's, or us-east-1.
        with contextlib.suppress(OSError):
            region = interruptible.call(lambda: pyarrow.fs.resolve_s3_region(url.authority))
    is_virtual = url.is_set("force_virtual_addressing")
    if is_virtual and endpoint:  # It wants the bucket's own host.
        endpoint = endpoint.replace("://", f"://{url.authority}.", 1)
    return {
        "aws_endpoint_url": endpoint,
        "aws_region": region,
        "aws_skip_signature": "true" if url.is_set("anonymous") else None,
        "aws_virtual_hosted_style_request": "true" if is_virtual else None,
        "connect_timeout": _duration(options.get("connect_timeout")),
        "timeout": _duration(options.get("request_timeout")),
    }


def _is_logged_in_to_azure() -> bool:
    """Arrow tries the command line before a managed identity. `deltalake` must be told to."""
    if any(map(os.getenv, _AZURE_SECRETS)):
        return False
    try:
        subprocess.run(_ASK_FOR_TOKEN, capture_output=True, check=True, timeout=_SECONDS_FOR_TOKEN)
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def _azure_address(url: Url) -> tuple[str, dict[str, str | None]]:
    path, settings = azure_settings(url)
    kind = settings["kind"]
    uses_cli = kind == "cli" or (kind in (None, "default") and _is_logged_in_to_azure())
    return f"az:/{path}", {
        "azure_storage_account_name": settings["account"],
        "azure_storage_endpoint": settings["endpoint"],
        "azure_skip_signature": "true" if kind == "anonymous" else None,
        "azure_use_azure_cli": "true" if uses_cli else None,
    }


def _refuse_escapes(folder: Location) -> Location:
    if any(unquote(name) != name for name in folder.absolute().names):
        raise ValueError(
            f"{folder} is a Delta table with an escape such as %20 in its path, for which "
            "`deltalake` would read another folder's log. Rename it, or pass a list of files."
        )
    return folder


def delta_address(folder: Location) -> tuple[str, dict[str, str]]:
    """The table's URI and `storage_options`. Credentials are left to the environment."""
    _refuse_escapes(folder)
    if not isinstance(folder, StoreLocation):
        return folder.absolute().path, {}
    # Unescaped, a # or a ? would end the path, and another table's log would be read.
    url = dataclasses.replace(folder.url, path=quote(folder.url.path, errors="surrogateescape"))
    options: dict[str, str | None]
    if url.kind == "s3":
        uri, options = url.root + url.path, _s3_options(url)
    elif url.kind == "gs":
        user, _, bucket = url.authority.rpartition("@")
        uri = f"gs://{bucket}{url.path}"
        options = {
            "google_base_url": _endpoint(url.options),
            "google_skip_signature": "true" if user else None,
        }
    else:
        uri, options = _azure_address(url)
    if any(value and value.startswith("http://") for value in options.values()):
        options["allow_http"] = "true"
    return uri, {name: value for name, value in options.items() if value} | _retries()


def delta_folder(uri: str, storage_options: Mapping[str, str] | None) -> Location:
    """The folder of a table that the user has opened. No secret is taken from its options."""
    given = {name.lower(): value for name, value in (storage_options or {}).items()}

    def option(pattern: str) -> str:
        return next((value for name, value in given.items() if re.fullmatch(pattern, name)), "")

    endpoint = option(r"(aws_|azure_(storage_)?)?endpoint(_url)?|(google_)?base_url")
    is_virtual = option("(aws_)?virtual_hosted_style_request").lower() == "true"
    if is_virtual:
        endpoint = endpoint.replace(f"://{uri.split('/')[2]}.", "://", 1)
    settings = {
        "endpoint": endpoint,
        "region": option("(aws_)?(default_)?region"),
        "account": option("(azure_storage_)?account_name") or os.getenv(ACCOUNT_VARIABLE),
        "anonymous": option("(aws_|google_|azure_)?skip_signature").lower() == "true",
        "force_virtual_addressing": is_virtual,
    }
    return _refuse_escapes(with_settings(uri, settings))


def delta_file(folder: Location, path: str) -> Location:
    """A file as the log names it: by an escaped path, or by a URI in a shallow clone."""
    return beside(folder, path) if is_uri(path) else folder / unquote(path)
