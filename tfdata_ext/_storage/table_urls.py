"""The locations of files that another library names, with what it knows of their store.

No secret is taken from it: credentials are left to the environment.
"""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

import pyarrow.fs

from tfdata_ext._storage.location import Location, StoreLocation
from tfdata_ext._storage.url import Url

_URI = re.compile(r"([A-Za-z][\w+.-]*://[^/]*|file:(?=/))(.*)", re.DOTALL)
# As Hadoop writes them, with one slash or three.
_LOCAL = re.compile(r"file:(//(localhost)?)?(?=/)")
_AZURE_SCHEMES = ("az", "azure", "adl", "abfs", "abfss", "wasb", "wasbs")
_S3_OPTIONS = (
    "region",
    "anonymous",
    "force_virtual_addressing",
    "connect_timeout",
    "request_timeout",
)


def is_uri(path: str) -> bool:
    return bool(_URI.fullmatch(path))


def escaped(path: str) -> str:
    """For a URI that was written with no escapes."""
    match = _URI.fullmatch(path)
    return match[1] + quote(match[2], errors="surrogateescape") if match else path


def _local(uri: str) -> Location | None:
    if match := _LOCAL.match(uri):
        return Location(unquote(uri[match.end() :], errors="surrogateescape"))
    return None if is_uri(uri) else Location(uri).absolute()


def _in_azure(uri: str, settings: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    authority, _, path = uri.partition("://")[2].partition("/")
    container, _, host = authority.partition("@")
    account = host.split(".")[0] or settings.get("account")
    endpoint = urlsplit(settings.get("endpoint") or "")
    if endpoint.netloc and not endpoint.netloc.endswith(".core.windows.net"):
        authority = f"{account}@{endpoint.netloc}/{container}"
    elif account and (not host or host.endswith(".blob.core.windows.net")):
        authority = f"{account}@{container}"
    return f"abfs://{authority}/{path}", {
        "enable_tls": "false" if endpoint.scheme == "http" else None,
        "credential_kind": "anonymous" if settings.get("anonymous") else settings.get("kind"),
    }


def with_settings(uri: str, settings: Mapping[str, Any]) -> Location:
    """`settings` may have an endpoint as a URL, an account, and the options of our S3 URLs."""
    if local := _local(uri):
        return local
    scheme, endpoint = uri.partition("://")[0], settings.get("endpoint") or ""
    parts = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}")
    options: dict[str, Any] = {"endpoint_override": parts.netloc, "scheme": parts.scheme}
    if scheme in ("s3", "s3a", "s3n"):
        options |= {name: settings.get(name) for name in _S3_OPTIONS}
    elif scheme in ("gs", "gcs"):
        uri = uri.replace("://", "://anonymous@", 1) if settings.get("anonymous") else uri
    elif scheme in _AZURE_SCHEMES:
        uri, options = _in_azure(uri, settings)
    elif scheme != "file":
        Url.parse(uri)  # It refuses a secret, which must not be printed.
        raise ValueError(
            f"{uri} is in no file system that is read. Copy the table to a disk, S3, GCS or Azure."
        )
    given = {name: "true" if value is True else value for name, value in options.items() if value}
    return Location.of(f"{uri}?{urlencode(given, safe=':')}")


def azure_settings(url: Url) -> tuple[str, dict[str, Any]]:
    """The path from the container on, and the rest, from each of the forms that pyarrow takes."""
    user, _, host = url.authority.rpartition("@")
    options, endpoint = url.options, None
    scheme = "http" if options.get("enable_tls") in ("false", "0") else "https"
    if host.endswith((".dfs.core.windows.net", ".blob.core.windows.net")):
        account, path = host.split(".")[0], f"/{user}{url.path}" if user else url.path
    elif re.search("[.:]", host):
        account, path, endpoint = user, url.path, f"{scheme}://{host}/{user}"
    else:
        account, path = user, f"/{host}{url.path}"
    if not (authority := options.get("blob_storage_authority", ".")).startswith("."):
        endpoint = f"{scheme}://{authority}/{account}"
    return path, {"account": account, "endpoint": endpoint, "kind": options.get("credential_kind")}


def beside(known: Location, uri: str) -> Location:
    """A file that a table names by a URI. In the same kind of store, it gets `known`'s options."""
    if not isinstance(known, StoreLocation):
        return with_settings(uri, {})
    ours = known.url
    if ours.kind == "abfs" and uri.startswith(_AZURE_SCHEMES):
        return with_settings(uri, azure_settings(ours)[1])
    named = with_settings(uri, {})
    if not isinstance(named, StoreLocation) or (theirs := named.url).kind != ours.kind:
        return named
    user, at, bucket = ours.authority.rpartition("@")
    options = ours.options
    if theirs.authority != bucket and "endpoint_override" not in options:
        options.pop("region", None)  # Arrow finds the other bucket's.
    query = ours.query if options == ours.options else urlencode(options, safe=":")
    return Location.of(str(Url(ours.scheme, user + at + theirs.authority, theirs.path, query)))


def _is_true(text: Any) -> bool:
    return str(text).lower() in ("true", "1")


def with_iceberg_properties(uri: str, properties: Mapping[str, Any]) -> Location:
    """By the properties of a catalog, as `pyiceberg` names them."""
    get = properties.get
    if uri.startswith("s3"):
        settings = {
            "endpoint": get("s3.endpoint"),
            "region": get("s3.region") or get("client.region"),
            "anonymous": _is_true(get("s3.anonymous")),
            "force_virtual_addressing": _is_true(get("s3.force-virtual-addressing")),
            "connect_timeout": get("s3.connect-timeout"),
            "request_timeout": get("s3.request-timeout"),
        }
    elif uri.startswith(("gs", "gcs")):
        settings = {"endpoint": get("gcs.service.host")}
    else:
        settings = {
            "account": get("adls.account-name"),
            "endpoint": _azure_endpoint(
                get("adls.blob-storage-scheme"), get("adls.blob-storage-authority")
            ),
            "anonymous": _is_true(get("adls.anon")),
        }
    return with_settings(uri, settings)


def _azure_endpoint(scheme: str | None, authority: str | None) -> str | None:
    return f"{scheme or 'https'}://{authority}" if authority else None


def in_file_system(files: Any, path: str) -> Location:
    """A path in one of pyarrow's file systems."""
    if isinstance(files, pyarrow.fs.SubTreeFileSystem):
        return in_file_system(files.base_fs, files.base_path + path)
    if isinstance(files, pyarrow.fs.LocalFileSystem):
        return Location(path).absolute()
    scheme = {"s3": "s3", "gcs": "gs", "abfs": "az"}.get(getattr(files, "type_name", ""))
    if not scheme:
        raise ValueError(
            "A pyarrow.dataset must be in pyarrow's own file system for a disk, S3, GCS or Azure, "
            f"not in a {type(files).__name__}. Pass the files' paths or URLs, or the table that "
            "made the dataset, such as a DeltaTable."
        )
    (own,) = files.__reduce__()[1]  # The one way to its options.
    endpoint = own.get("endpoint_override")
    if endpoint and "://" not in endpoint:
        endpoint = f"{own['scheme'] or 'https'}://{endpoint}"
    azure = _azure_endpoint(own.get("blob_storage_scheme"), own.get("blob_storage_authority"))
    settings = own | {"endpoint": endpoint or azure, "account": own.get("account_name")}
    settings |= {name: None for name in _S3_OPTIONS if own.get(name) == -1}
    return with_settings(escaped(f"{scheme}://{path}"), settings)
