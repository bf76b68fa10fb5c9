"""`twoclicks serve` and `twoclicks token`."""

import errno
import ipaddress
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import uvicorn
from filelock import Timeout

from twoclicks.commands.opening import (
    SCHEMA_CHECK_SECONDS,
    UPGRADED,
    check_broker_url,
    is_sqlite,
    load_service_settings,
    open_database,
    opening_turn,
    server_lock,
    was_upgraded,
)
from twoclicks.supervisor import Supervisor
from twoclicks_core.audit import record_command
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError, UnavailableError
from twoclicks_core.logs import set_up_logging
from twoclicks_core.outages import is_disk_full, unless
from twoclicks_core.settings import Settings
from twoclicks_core.upkeep.pairing import adopt_store
from twoclicks_core.workers import QUEUES
from twoclicks_server.accounts import admin_token, first_admin_link

GRACE_SECONDS = 5
"""How long requests in progress get to finish when the service stops."""


def serve(data: Path | None, host: str, port: int, url: str | None, workers: bool) -> None:
    settings = load_service_settings(data=data, url=url)
    set_up_logging("server", settings)
    check_broker_url(settings, shared=not workers)
    lock = _lock_data(settings) if is_sqlite(settings) else nullcontext()
    with lock, _listen(host, port) as listener, open_database(settings, "always") as database:
        with unless(is_disk_full):  # People can still read and export.
            adopt_store(database, settings.blobs)
        address, port = listener.getsockname()[:2]
        has_url = "url" in settings.model_fields_set
        needs_url = ipaddress.ip_address(address).is_unspecified and not has_url
        if not has_url:
            settings = load_service_settings(
                data=data, url=_local_url("localhost" if needs_url else host, port)
            )
        with Supervisor(settings, database, queues=QUEUES if workers else ()) as supervisor:
            server = _make_server(settings)
            # Uvicorn raises a signal again once it has stopped, which would cut short the workers' shutdown.
            for stop_signal in signal.SIGINT, signal.SIGTERM:
                signal.signal(stop_signal, server.handle_exit)
            supervisor.wait_until_ready()
            _print_welcome(settings, first_admin_link(database, settings.url), needs_url)
            with _until_upgraded(database, server):
                server.run([listener])


def token(data: Path | None) -> None:
    settings = load_service_settings(data=data)
    with open_database(settings) as database:
        secret = admin_token(database)
        record_command(database, "token", "Made an API token of the first admin.")
        print(secret)


def _make_server(settings: Settings) -> uvicorn.Server:
    from twoclicks_server.app import create_app  # Imported while the workers start.

    config = uvicorn.Config(
        create_app(settings),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=True,
        forwarded_allow_ips=settings.proxies,
        # Longer than clients keep a connection, or one is closed just as they use it again.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    return uvicorn.Server(config)


@contextmanager
def _until_upgraded(database: Database, server: uvicorn.Server) -> Iterator[None]:
    """Stops the server, and then raises, if another server brings the database to a newer release."""
    ended, upgraded = threading.Event(), threading.Event()

    def watch() -> None:
        while not ended.wait(SCHEMA_CHECK_SECONDS):
            if was_upgraded(database):
                upgraded.set()
                server.should_exit = True

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
    if upgraded.is_set():
        raise UnavailableError(UPGRADED)


@contextmanager
def _lock_data(settings: Settings) -> Iterator[None]:
    try:
        with opening_turn(settings):  # A command holds the lock while it migrates.
            lock = server_lock(settings).acquire(timeout=1)
    except Timeout:
        raise UnavailableError(
            f"Another `twoclicks serve` is using {settings.data}. "
            "Stop it, or choose another folder with --data."
        ) from None
    with lock:
        yield


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(
            f"There is no port {port}. Give --port a number from 1 to 65535, or 0 for any free one."
        )
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UnavailableError(
                f"Port {port} is in use. Stop what uses it, or choose another with --port."
            ) from None
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from None
    # Connections inherit this. Without it, a reply in two writes waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _local_url(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _print_welcome(settings: Settings, admin_link: str | None, needs_url: bool) -> None:
    lines = [
        f"twoclicks is running at {settings.url}",
        f"Its data is in {settings.data}. Press Ctrl+C to stop.",
    ]
    if needs_url:
        lines.append(
            "For people on other machines, start it with --url set to the address that they will open."
        )
    if admin_link:
        lines += ["", "Open this link to make the admin's account. It works once.", f"  {admin_link}"]
    print(*lines, "", sep="\n", flush=True)
