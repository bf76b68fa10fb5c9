"""`twoclicks worker`: workers that join a service, from any machine."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from twoclicks.commands.opening import (
    SCHEMA_CHECK_SECONDS,
    UPGRADED,
    check_broker_url,
    is_sqlite,
    load_service_settings,
    opening_turn,
    was_upgraded,
)
from twoclicks.supervisor import Supervisor
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError, UnavailableError
from twoclicks_core.health import check_database
from twoclicks_core.logs import set_up_logging
from twoclicks_core.outages import is_outage
from twoclicks_core.schema import NewerDataError
from twoclicks_core.settings import Settings
from twoclicks_core.upkeep.pairing import check_store, is_paired
from twoclicks_core.workers import QUEUES

logger = logging.getLogger(__name__)

_FIND_GPU = "import sys, torch; sys.exit(not torch.cuda.is_available())"


def worker(data: Path | None, queues: str, device: str | None, threads: int | None) -> None:
    chosen = read_queues(queues)
    device, environment = read_device(device)
    settings = load_service_settings(data=data, device=device, threads=threads)
    set_up_logging("worker", settings)
    check_broker_url(settings, shared=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(Database(settings.database_url)) as database:
        if settings.device == "cuda":
            _check_gpu(environment)
        _wait_to_join(settings, database)
        with Supervisor(settings, database, queues=chosen, environment=environment) as supervisor:
            supervisor.wait_until_ready()
            names = ", ".join(map(supervisor.names.of, chosen))
            print(f"Working as {names}. Press Ctrl+C to stop.", flush=True)
            while not was_upgraded(database):
                time.sleep(SCHEMA_CHECK_SECONDS)
        raise UnavailableError(UPGRADED)


def read_device(device: str | None) -> tuple[str | None, dict[str, str]]:
    """The setting, and the variables that leave the workers only the card that `cuda:N` names."""
    if device in (None, "auto", "cpu", "cuda"):
        return device, {}
    number = device.removeprefix("cuda:")
    if number == device or not (number.isascii() and number.isdecimal()):
        raise InputError(f"There is no device {device!r}. Give --device auto, cpu, cuda or cuda:N.")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        # Numbered as nvidia-smi does.
        return "cuda", {"CUDA_VISIBLE_DEVICES": str(int(number)), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    cards = [card.strip() for card in visible.split(",") if card.strip()]
    if int(number) >= len(cards):
        raise InputError(
            f"There is no {device}, as CUDA_VISIBLE_DEVICES names {len(cards)} card(s). Count them from 0."
        )
    return "cuda", {"CUDA_VISIBLE_DEVICES": cards[int(number)]}


def read_queues(text: str) -> list[str]:
    names = {name for part in text.split(",") if (name := part.strip())}
    if unknown := sorted(names - set(QUEUES)) or ([] if names else [text]):
        raise InputError(f"There is no queue {unknown[0]!r}. Give --queues some of: {', '.join(QUEUES)}.")
    return [queue for queue in QUEUES if queue in names]


def _check_gpu(environment: dict[str, str]) -> None:
    """Or the worker would take its share of the work, and fail it."""
    command = [sys.executable, "-P", "-c", _FIND_GPU]
    if subprocess.run(command, env=os.environ | environment, capture_output=True, check=False).returncode:
        raise InputError("torch finds no such GPU. Check the card's number and driver, or give --device cpu.")


def _wait_to_join(settings: Settings, database: Database) -> None:
    said = None
    while reason := _obstacle(settings, database):
        if reason != said:
            logger.warning("Waiting to start. %s", said := reason)
        time.sleep(SCHEMA_CHECK_SECONDS)


def _obstacle(settings: Settings, database: Database) -> str | None:
    """What may pass by itself. Raises InputError for what cannot. Only a server changes the database."""
    path = database.engine.url.database or ""
    if is_sqlite(settings) and not Path(path).exists():
        return (
            f"There is no database at {path}. Start `twoclicks serve` on this data folder, or give this "
            "worker the TWOCLICKS_DATABASE_URL, TWOCLICKS_BROKER_URL and TWOCLICKS_STORAGE of a server."
        )
    try:
        with opening_turn(settings):
            if was_upgraded(database):
                raise NewerDataError
        check_database(database)
        if not is_paired(database):
            return "No server has run on the database yet. Start `twoclicks serve`."
        check_store(database, settings.blobs)
    except UnavailableError as error:
        return str(error)
    except Exception as error:
        if not is_outage(error):
            raise
        return "The database has gone away."
    return None
