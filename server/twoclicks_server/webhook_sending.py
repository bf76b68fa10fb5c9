"""Sends the outbox. Each webhook has a task of its own, so a slow receiver holds up only its own messages."""

import logging
import socket
import ssl
from contextlib import suppress
from functools import cache

import anyio
import httpx
from anyio.to_thread import run_sync
from standardwebhooks import Webhook as Signer

from twoclicks_core import webhooks
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.tables import now
from twoclicks_core.webhooks import Letter
from twoclicks_server.chores import every
from twoclicks_server.webhook_addresses import check_address

logger = logging.getLogger(__name__)

POLL_SECONDS = 2
TIMEOUT_SECONDS = 10
"""For a whole try, from looking up the name to the reply's headers."""
CONNECT_SECONDS = 4


async def deliver_forever(database: Database) -> None:
    busy: set[int] = set()

    async def drain(webhook_id: int) -> None:
        try:
            await deliver_due(database, webhook_id)
        except Exception:
            logger.exception("Webhook %d could not be served, and will be tried again.", webhook_id)
        finally:
            busy.remove(webhook_id)

    def find_due() -> set[int]:
        with database.read() as session:
            return set(webhooks.due_webhooks(session))

    async with anyio.create_task_group() as group:
        async for due in every(POLL_SECONDS, find_due):
            for webhook_id in due - busy:
                busy.add(webhook_id)
                group.start_soon(drain, webhook_id)


async def deliver_due(database: Database, webhook_id: int) -> None:
    def claim() -> Letter | None:
        with database.write(shared=True) as session:
            return webhooks.claim_next(session, webhook_id)

    while letter := await run_sync(claim):
        await deliver(database, letter)


async def deliver(database: Database, letter: Letter) -> None:
    delivered, outcome = await send(letter)

    def settle() -> None:
        with database.write() as session:
            webhooks.settle(session, letter, delivered=delivered, outcome=outcome)

    await run_sync(settle)
    logger.info("Webhook %d, %s: %s", letter.webhook.id, letter.delivery.message_id, outcome)


async def send(letter: Letter) -> tuple[bool, str]:
    """Whether it arrived, and what happened in words. Nothing that the receiver wrote is among them."""
    try:
        with anyio.fail_after(TIMEOUT_SECONDS):
            status = await _post(letter)
    except InputError as refusal:
        return False, str(refusal)
    except TimeoutError, httpx.TimeoutException:
        return False, "The receiver did not answer in time."
    except socket.gaierror, UnicodeError:
        return False, "The receiver's name is not known. Check the address."
    except httpx.ConnectError:
        return False, "No connection was made. Check that the receiver runs, its port, and its certificate."
    except httpx.HTTPError, OSError:
        return False, "The receiver broke off, or does not speak HTTP."
    advice = " Redirects are not followed: give the final address." if 300 <= status < 400 else ""
    return 200 <= status < 300, f"The receiver answered {status}.{advice}"


async def _post(letter: Letter) -> int:
    url = httpx.URL(letter.webhook.url)
    name = url.raw_host.decode()
    found = await anyio.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    for address in addresses:
        check_address(address)
    # A bare transport follows no redirect, and uses no proxy or cookie.
    async with httpx.AsyncHTTPTransport(verify=await run_sync(_trusted_certificates)) as transport:
        for address in addresses[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return (await transport.handle_async_request(_request(letter, url, address))).status_code
        return (await transport.handle_async_request(_request(letter, url, addresses[-1]))).status_code


def _request(letter: Letter, url: httpx.URL, address: str) -> httpx.Request:
    """To the address that was checked, as a second look-up of the name might give another."""
    message_id, body, time = letter.delivery.message_id, letter.delivery.body, now()
    return httpx.Request(
        "POST",
        url.copy_with(host=address),
        content=body,
        headers={
            "Host": url.netloc.decode(),
            "Content-Type": "application/json",
            "User-Agent": "twoclicks",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(time.timestamp())),
            "webhook-signature": Signer(letter.webhook.secret).sign(message_id, time, body),
        },
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": CONNECT_SECONDS}},
    )


@cache
def _trusted_certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
