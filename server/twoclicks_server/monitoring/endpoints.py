"""/healthz, /readyz and /metrics. None needs the database, the broker or a free thread to answer."""

import asyncio
import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics
from prometheus_client.core import Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from sqlalchemy.exc import SQLAlchemyError
from starlette.datastructures import State

from twoclicks_core import health
from twoclicks_core.upkeep.pairing import check_store
from twoclicks_server.monitoring import gauges
from twoclicks_server.monitoring.probes import Probe

router = APIRouter(include_in_schema=False)

_NO_STORE = {"Cache-Control": "no-store"}


class Monitor:
    def __init__(self, state: State) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        checks: dict[str, Callable[[], None]] = {
            "database": lambda: health.check_database(state.database),
            "broker": lambda: health.check_broker(state.settings),
            "storage": lambda: _check_storage(state),
        }
        self._checks = {part: Probe(part, partial(_passes, check)) for part, check in checks.items()}
        self._gauges = (
            Probe("database's figures", lambda: gauges.of_database(state.database, state.settings)),
            Probe("queues' lengths", lambda: gauges.of_broker(state.workers)),
            Probe("disks' room", lambda: gauges.of_disks(state.settings)),
        )

    async def working_parts(self) -> dict[str, bool]:
        answers = await asyncio.gather(*(probe.answer() for probe in self._checks.values()))
        return dict(zip(self._checks, map(bool, answers), strict=True))

    async def scrape(self) -> bytes:
        """What cannot be read now is left out."""
        parts, read = await asyncio.gather(
            self.working_parts(), asyncio.gather(*(probe.answer() for probe in self._gauges))
        )
        families = [*self.registry.collect(), gauges.gauge("up", "1 if the part works.", "part", parts)]
        return generate_latest(_Collected(families + [one for some in read for one in some or ()]))


@dataclass(frozen=True)
class _Collected:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def _check_storage(state: State) -> None:
    with suppress(SQLAlchemyError):  # The database has its own check.
        check_store(state.database, state.blobs)
    health.check_storage(state.blobs, always_write=False)


def _passes(check: Callable[[], None]) -> bool:
    check()
    return True


@router.get("/healthz")
async def get_health() -> JSONResponse:
    return JSONResponse({"status": "alive"}, headers=_NO_STORE)


@router.get("/readyz")
async def get_server_readiness(request: Request) -> JSONResponse:
    """People can label with no broker, and all servers share it, so its loss takes none out of service."""
    parts = await request.app.state.monitor.working_parts()
    if not (parts["database"] and parts["storage"]):
        return JSONResponse({"status": "unready"}, 503, _NO_STORE | {"Retry-After": "5"})
    return JSONResponse({"status": "ready" if parts["broker"] else "degraded"}, headers=_NO_STORE)


@router.get("/metrics")
async def get_metrics(request: Request) -> Response:
    token = request.app.state.settings.metrics_token
    if not token:
        raise HTTPException(404, "Metrics are off. Set TWOCLICKS_METRICS_TOKEN, and start the server again.")
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), token.encode()):
        raise HTTPException(
            401,
            "Send the value of TWOCLICKS_METRICS_TOKEN in the header Authorization: Bearer TOKEN.",
            {"WWW-Authenticate": "Bearer"},
        )
    text = await request.app.state.monitor.scrape()
    return Response(text, headers=_NO_STORE, media_type=CONTENT_TYPE_PLAIN_0_0_4)
