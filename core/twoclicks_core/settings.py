"""Settings, read from `TWOCLICKS_*` environment variables."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlsplit

from platformdirs import user_cache_path, user_data_path
from pydantic import AfterValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from twoclicks_core.blobs import BlobStore, FolderStore
from twoclicks_core.errors import InputError

LOOPBACK = ("localhost", "127.0.0.1", "::1")

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TWOCLICKS_", env_ignore_empty=True)

    data: Folder = user_data_path("twoclicks", appauthor=False)
    """The service's database, images and models."""
    cache: Folder = user_cache_path("twoclicks", appauthor=False) / "cache"
    """Features and box masks of the commands that need no server. Safe to delete."""
    weights: Folder = user_cache_path("twoclicks", appauthor=False) / "weights"
    """Pretrained weights and their ONNX copies."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    url: str = "http://127.0.0.1:8000"
    """Where people reach the service, with no slash at the end. Links and Host checks use it."""
    database_url: str = Field(default_factory=lambda given: _url("sqlite://", given["data"] / "twoclicks.db"))
    broker_url: str = Field(
        default_factory=lambda given: _url("folder://localhost", given["data"] / "broker")
    )
    storage: str = Field(default_factory=lambda given: str(given["data"] / "blobs"))
    """Where images and models are kept: a folder, or s3://bucket/prefix."""
    cache_gb: float = Field(default=20, gt=0, allow_inf_nan=False)
    """The most that each cache may hold."""
    threads: int | None = Field(default=None, ge=1)
    """How many cores a worker's networks use. None is all."""
    log_format: Literal["text", "json"] = "text"
    proxies: str = "127.0.0.1,::1"
    """Addresses or networks whose X-Forwarded-For is believed."""
    rate_limit: int = Field(default=30_000, ge=1)
    """Requests that one user may make in a minute, on each server."""
    metrics_token: str | None = Field(default=None, repr=False)
    """Prometheus sends it as a bearer token. Without one, /metrics is off."""
    oidc_client_id: str | None = None
    oidc_issuer: str | None = None
    oidc_client_secret: str | None = Field(default=None, repr=False)

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        parts = urlsplit(url)
        has_extras = parts.path.strip("/") or parts.query or parts.fragment or parts.username
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or has_extras:
            raise ValueError("give a scheme and a host with no path, such as https://labels.example.com")
        return f"{parts.scheme}://{parts.netloc.lower()}"

    @field_validator("oidc_issuer")
    @classmethod
    def _check_issuer(cls, issuer: str | None, given: ValidationInfo) -> str | None:
        if issuer is None:
            return None
        parts = urlsplit(issuer)
        if not (parts.hostname and parts.scheme == "https") and not (
            parts.scheme == "http" and parts.hostname in LOOPBACK
        ):
            raise ValueError("give the provider's address, which starts with https://")
        if not given.data.get("oidc_client_id"):
            raise ValueError("set TWOCLICKS_OIDC_CLIENT_ID too")
        return issuer

    @field_validator("storage")
    @classmethod
    def _check_storage(cls, storage: str) -> str:
        if "://" not in storage:
            return str(Path(storage).expanduser().absolute())
        if not re.fullmatch(r"s3://[\w.-]+(/.*)?", storage):
            raise ValueError("give a folder, or s3://BUCKET/PREFIX")
        return storage

    @property
    def blobs(self) -> BlobStore:
        return _open_store(self.storage, self.data)

    def as_environment(self) -> dict[str, str]:
        """The variables that give another process these same settings."""
        return {f"TWOCLICKS_{name.upper()}": str(value) for name, value in self if value is not None}


def load_settings(**options: Any) -> Settings:
    """Options that are not None win over the environment, and that over the files in `TWOCLICKS_SECRETS`.

    Raises InputError for a bad value.
    """
    secrets = os.environ.get("TWOCLICKS_SECRETS") or None
    if secrets and not Path(secrets).is_dir():
        raise InputError(f"TWOCLICKS_SECRETS names {secrets}, which is no folder. Correct it, or unset it.")
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Settings(_secrets_dir=secrets, **given)  # type: ignore[call-arg]
    except ValidationError as invalid:
        error = invalid.errors()[0]
        reason = error["msg"].removeprefix("Value error, ")
        # An address may hold a password.
        value = re.sub(r"(?<=//).*@", "...@", repr(error["input"]))
        raise InputError(f"The {error['loc'][0]} {value} cannot be used: {reason}.") from None


def _url(start: str, path: Path) -> str:
    return f"{start}/{quote(str(path))}"


@cache
def _open_store(location: str, data: Path) -> BlobStore:
    if location.startswith("s3://"):
        from twoclicks_core.s3_store import S3Store  # boto3 is slow to import.

        return S3Store(location, FolderStore(data / "copies"))
    return FolderStore(Path(location))
