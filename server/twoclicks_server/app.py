"""Assembles the page and the REST API."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from anyio import create_task_group
from anyio.to_thread import current_default_thread_limiter
from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_server.errors import add_error_handlers
from twoclicks_server.gate import Gate
from twoclicks_server.routes import (
    assistance,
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
    system,
    tiles,
    uploads,
    users,
)
from twoclicks_server.schemas import Problem
from twoclicks_server.throttle import Throttle

_THREADS = 200
"""Most of them only wait: for a worker, or for their turn to decode."""

# Routes are tried in order, so those that people wait for come first.
_RESOURCES = (
    *(assistance, labels, predictions, images, tiles, queue, uploads, boundaries, bulk, reviews),
    *(projects, classes, members, reports, jobs, models, pseudo_labels, users, system),
    *(imports, exports, project_archives, model_files, batch_predictions),
)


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

    app = FastAPI(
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
    app.state.settings, app.state.url, app.state.throttle = settings, settings.url, Throttle()
    app.state.chores = []
    app.add_middleware(Gate, database=database, url=settings.url)
    add_error_handlers(app)

    app.include_router(auth.router, prefix="/api")
    # The gate checks the token. This only tells /openapi.json about it.
    bearer = Depends(HTTPBearer(auto_error=False))
    for resource in _RESOURCES:
        app.include_router(resource.router, prefix="/api", dependencies=[bearer])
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
