"""`twoclicks doctor`: tries each part of an installation, from this machine."""

import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from sqlalchemy import func, select

from twoclicks.commands.opening import check_broker_url, is_sqlite, load_service_settings
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError, UnavailableError, UserError
from twoclicks_core.health import check_broker, check_database, check_storage
from twoclicks_core.settings import Settings
from twoclicks_core.tables import now
from twoclicks_core.upkeep.pairing import check_store
from twoclicks_core.workers import QUEUES, alive_workers

if TYPE_CHECKING:
    from twoclicks_worker.vision.networks import Networks

MAX_CLOCK_SECONDS = 5
"""Machines judge one another's heartbeats by their own clocks."""
MIN_FREE_BYTES = 2**30


def doctor(parts: list[str], data: Path | None, fetch: bool) -> None:
    if unknown := [part for part in parts if part not in PARTS]:
        raise InputError(f"There is no part {unknown[0]!r}. Choose among: {', '.join(PARTS)}.")
    settings, failed = load_service_settings(data=data), []
    with closing(Database(settings.database_url)) as database:
        checks = _Checks(settings, database, fetch)
        for part in parts or PARTS:
            try:
                verdict, text = "ok", PARTS[part](checks)
            except UserError as error:
                verdict, text = "FAILED", str(error)
                failed.append(part)
            print(f"{part:<9}{verdict:<7}{text}", flush=True)
    if failed:
        raise UnavailableError(f"Not everything works: see {', '.join(failed)}.")


class _Checks:
    """Each says what it found, or raises UserError."""

    def __init__(self, settings: Settings, database: Database, fetch: bool) -> None:
        self._settings, self._database, self._fetch = settings, database, fetch

    def database(self) -> str:
        check_database(self._database)
        if is_sqlite(self._settings):
            return f"SQLite, in {self._database.engine.url.database}"
        with self._database.read() as session:
            ahead = (now() - session.execute(select(func.clock_timestamp())).scalar_one()).total_seconds()
        if abs(ahead) > MAX_CLOCK_SECONDS:
            raise UnavailableError(
                f"This machine's clock is {abs(ahead):.0f} seconds from the database's. Set both by NTP."
            )
        return f"PostgreSQL, at {_host(self._settings.database_url)}"

    def broker(self) -> str:
        check_broker_url(self._settings, shared=False)
        check_broker(self._settings)
        url = self._settings.broker_url
        return "a folder, for this machine alone" if url.startswith("folder:") else f"Redis, at {_host(url)}"

    def storage(self) -> str:
        settings = self._settings
        check_storage(settings.blobs)
        if self._has_database:
            check_store(self._database, settings.blobs)
        folders = (
            [settings.data] if settings.storage.startswith("s3:") else [settings.data, Path(settings.storage)]
        )
        free, folder = min((shutil.disk_usage(folder).free, folder) for folder in folders)
        if free < MIN_FREE_BYTES:
            raise UnavailableError(f"The disk of {folder} has only {free / 1e6:.0f} MB free. Make room.")
        return f"{settings.storage}, with {free / 1e9:.0f} GB free on this machine"

    def workers(self) -> str:
        if not self._has_database:
            raise UnavailableError("They report to the database, which cannot be used.")
        with self._database.read() as session:
            workers = alive_workers(session)
        counts = Counter(queue for worker in workers for queue in worker.queues)
        if missing := [queue for queue in QUEUES if not counts[queue]]:
            raise UnavailableError(
                f"No worker takes {' or '.join(missing)} work. Start `twoclicks serve` or `twoclicks worker`."
            )
        return ", ".join(f"{counts[queue]} {queue}" for queue in QUEUES)

    def weights(self) -> str:
        from twoclicks_worker.vision.networks import EVERYDAY, WEIGHTS

        networks = self._networks
        names = [name for name in WEIGHTS if self._fetch or networks.is_installed(name)]
        if not set(EVERYDAY) <= set(names):
            raise UnavailableError(
                f"They are not ready in {self._settings.weights}. A worker fetches them when it starts, "
                "and `twoclicks doctor --fetch` does so now."
            )
        for name in names:
            try:
                networks[name]
            except UserError:
                raise
            except Exception as error:
                folder = self._settings.weights / WEIGHTS[name].name
                raise UnavailableError(
                    f"{WEIGHTS[name].title} cannot be loaded ({type(error).__name__}). "
                    f"Delete {folder} to fetch it again."
                ) from error
        return ", ".join(
            dict.fromkeys(f"{WEIGHTS[name].title} ({networks.precision(name)})" for name in names)
        )

    def device(self) -> str:
        if self._networks.device == "cpu":
            if self._settings.device == "auto" and shutil.which("nvidia-smi"):
                raise UnavailableError(
                    "There is an NVIDIA driver, but torch finds no GPU. "
                    "Update the driver, or set TWOCLICKS_DEVICE=cpu."
                )
            return "the CPU"
        import torch

        try:
            square = torch.ones(64, 64, dtype=torch.float16, device="cuda")
            (square @ square).cpu()
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise UnavailableError(f"The GPU cannot compute ({cause}). Check its driver.") from error
        return f"{torch.cuda.get_device_name()}, with {torch.cuda.mem_get_info()[0] / 1e9:.0f} GB free"

    @cached_property
    def _has_database(self) -> bool:
        try:
            check_database(self._database)
        except UnavailableError:
            return False
        return True

    @cached_property
    def _networks(self) -> Networks:
        # A container's health check asks for neither weights nor device, and must be light.
        from twoclicks.commands.terminal import Bars
        from twoclicks_worker.vision.networks import Networks

        return Networks(self._settings, Bars())


def _host(url: str) -> str:
    """Never the password."""
    return urlsplit(url).hostname or "a socket"


PARTS: dict[str, Callable[[_Checks], str]] = {
    "database": _Checks.database,
    "broker": _Checks.broker,
    "storage": _Checks.storage,
    "workers": _Checks.workers,
    "weights": _Checks.weights,
    "device": _Checks.device,
}
