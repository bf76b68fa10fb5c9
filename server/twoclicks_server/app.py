"""Assembles the page and the REST API."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, override

from anyio import create_task_group
from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_core.upkeep.machine import tidy_machine
from twoclicks_core.upkeep.pairing import RENEWAL_SECONDS, confirm_pairing
from twoclicks_server.audit.rules import AUDITED
from twoclicks_server.audit.watching import watch_routes
from twoclicks_server.chores import repeat
from twoclicks_server.errors import add_error_handlers
from twoclicks_server.gate import Gate
from twoclicks_server.monitoring import endpoints
from twoclicks_server.monitoring.observer import Observer
from twoclicks_server.routes import (
    assistance,
    audit_trail,
    auth,
    batch_predictions,
    boundaries,
    bulk,
    classes,
    exports,
    images,
    imports,
    jobs,
    labels,
    members,
    model_files,
    models,
    predictions,
    project_archives,
    projects,
    pseudo_labels,
    queue,
    reports,
    reviews,
    sso,
    system,
    tiles,
    uploads,
    users,
    webhooks,
)
from twoclicks_server.schemas import Problem
from twoclicks_server.throttle import RateLimit
from twoclicks_server.webhook_sending import deliver_forever

_TIDY_SECONDS = 30
_THREADS = 200
"""Most of them only wait: for a worker, or for their turn to decode."""

# Routes are tried in order, so those that people wait for come first.
_RESOURCES = (
    *(assistance, labels, predictions, images, tiles, queue, uploads, boundaries, bulk, reviews),
    *(auth, projects, classes, members, reports, jobs, models, pseudo_labels, users, system),
    *(imports, exports, project_archives, model_files, batch_predictions, sso, audit_trail, webhooks),
)


class _Service(FastAPI):
    @override
    def build_middleware_stack(self) -> ASGIApp:
        """Outside even the handler of crashes, so that a 500 has its id and is counted."""
        return Observer(super().build_middleware_stack(), self.state.monitor.registry)

    @override
    def openapi(self) -> dict[str, Any]:
        """The gate checks the token. As a dependency, it would cost every request time."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"HTTPBearer": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            if not path.startswith("/api/auth/"):
                for operation in operations.values():
                    operation["security"] = [{"HTTPBearer": []}]
        return document


def create_app(settings: Settings) -> FastAPI:
    """The service's HTTP side, on a database that this call brings up to date."""
    database = Database(settings.database_url)
    database.migrate()
    workers = Workers(settings, database)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        current_default_thread_limiter().total_tokens = _THREADS
        async with create_task_group() as group:
            for chore in app.state.chores:
                group.start_soon(chore)
            yield
            group.cancel_scope.cancel()
        workers.close()
        database.close()

    app = _Service(
        title="twoclicks",
        version=version("twoclicks"),
        lifespan=lifespan,
        # FastAPI's own documentation pages load scripts from another site.
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": Problem, "description": "The request was refused."}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.database, app.state.workers, app.state.blobs = database, workers, settings.blobs
    app.state.settings, app.state.url, app.state.monitor = (
        settings,
        settings.url,
        endpoints.Monitor(app.state),
    )
    app.state.sso_starts = RateLimit()
    app.state.chores = [
        partial(deliver_forever, database),
        partial(repeat, _TIDY_SECONDS, partial(tidy_machine, settings)),
        # It takes uploads even when no worker runs, which a database put back from a dump must notice.
        partial(repeat, RENEWAL_SECONDS, partial(confirm_pairing, database, settings.blobs)),
    ]
    app.add_middleware(Gate, database=database, url=settings.url)
    add_error_handlers(app)

    for resource in _RESOURCES:
        watch_routes(resource.router, AUDITED)
        app.include_router(resource.router, prefix="/api")
    app.include_router(endpoints.router)
    _add_page(app)
    return app


def _add_page(app: FastAPI) -> None:
    folder = Path(str(files("twoclicks_frontend")))
    # Windows' registry may give another type, and browsers then refuse the modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=folder))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(folder / "index.html")
