"""The URLs of object stores, which may hold no secret."""

import dataclasses
import os
import re
from urllib.parse import parse_qsl, unquote

_URL = re.compile(r"([A-Za-z][\w+.-]*)://([^/?]*)([^?]*)\??(.*)", re.DOTALL)
_SECRET_OPTION = re.compile(r"sig|secret|token|password|key|credential(?!_kind)", re.IGNORECASE)
# One of these ends most URLs, and none holds a slash.
_WORD_OPTIONS = ("region", "scheme", "enable_tls", "credential_kind", "anonymous")
_MAX_PORT = 65535
_MANGLED_URL = re.compile(r"(s3[an]?|gs|gcs|az|abfss?)://?(\S*)")
_S3 = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (and AWS_SESSION_TOKEN), or name AWS_PROFILE"
_GCS = "a file that GOOGLE_APPLICATION_CREDENTIALS names"
_AZURE = "AZURE_STORAGE_SAS_TOKEN, or in AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET"
# Each scheme that is read, with where its credentials belong.
_STORES = {"s3": _S3, "gs": _GCS, "gcs": _GCS, "abfs": _AZURE, "abfss": _AZURE}
# Spark's and fsspec's names for them.
_ALIASES = {"s3a": "s3", "s3n": "s3", "az": "abfs"}
ACCOUNT_VARIABLE = "AZURE_STORAGE_ACCOUNT_NAME"


@dataclasses.dataclass(frozen=True)
class Url:
    scheme: str
    authority: str
    path: str  # With no escapes. Empty, or from the first slash on.
    query: str

    @classmethod
    def parse(cls, text: str) -> "Url | None":
        """None for a plain path. Refuses a URL with a secret, whatever its scheme."""
        if not (match := _URL.fullmatch(text)):
            return None
        scheme = _ALIASES.get(match[1].lower(), match[1].lower())
        url = cls(scheme, match[2], unquote(match[3], errors="surrogateescape"), match[4])
        if url.scheme != "file" and url._has_secret():
            raise ValueError(
                f"The {url.scheme}:// URL holds a password or a signature, which would end up in "
                "graphs and logs. Take it out, and put it in the environment of each process that "
                f"reads: in {_STORES.get(url.scheme, 'the variables that docs/stores.md lists')}."
            )
        if url.is_store:
            url._check_options()
        return url._with_account() if url.kind == "abfs" else url

    def _with_account(self) -> "Url":
        """fsspec names only the container."""
        if re.search("[@.:]", self.authority):
            return self
        if not (account := os.getenv(ACCOUNT_VARIABLE)):
            raise ValueError(
                f"{self} names no storage account. Set {ACCOUNT_VARIABLE}, or write "
                f"abfs://{self.authority}@ACCOUNT.dfs.core.windows.net/."
            )
        return dataclasses.replace(self, authority=f"{account}@{self.authority}")

    def _check_options(self) -> None:
        if any("/" in self.options.get(name, "") for name in _WORD_OPTIONS):
            raise ValueError(f"{self} has a path after its options. Put the path before the ?.")
        # S3's client would go to what is left of it in 16 bits.
        port = re.search(r":(\d+)(/|$)", self.options.get("endpoint_override", ""))
        if port and int(port[1]) > _MAX_PORT:
            raise ValueError(f"{self} has a port above {_MAX_PORT}. Check endpoint_override.")

    def _has_secret(self) -> bool:
        user, at, host = self.authority.rpartition("@")
        # A slash in a password ends the authority early, and leaves what looks like a port.
        has_port = re.fullmatch(r"(\[.*\]|[^:]*)(:\d+)?", host) and (
            at or ":" not in host or "@" not in self.path
        )
        options = parse_qsl(self.query, keep_blank_values=True)
        return bool(
            ":" in user
            or not has_port
            or (at and self.scheme == "s3")
            or any(_SECRET_OPTION.search(name) or "@" in value for name, value in options)
        )

    @property
    def is_store(self) -> bool:
        return self.scheme in _STORES

    @property
    def kind(self) -> str:
        """The same for all schemes of one store."""
        return {"gcs": "gs", "abfss": "abfs"}.get(self.scheme, self.scheme)

    def is_set(self, option: str) -> bool:
        return self.options.get(option, "").lower() in ("true", "1")

    @property
    def root(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def options(self) -> dict[str, str]:
        return dict(parse_qsl(self.query))

    def __str__(self) -> str:
        """Escapes only what would be read otherwise, so that it looks as the user wrote it."""
        path = re.sub("%(?=[0-9A-Fa-f]{2})", "%25", self.path).replace("?", "%3F")
        return self.root + path + ("?" + self.query if self.query else "")


def refuse_secret(text: str) -> None:
    """For what is no URL, but was: pathlib has dropped a slash, or a space has come before it."""
    if match := _MANGLED_URL.match(text.lstrip()):
        Url.parse(f"{match[1]}://{match[2]}")
