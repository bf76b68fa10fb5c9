"""A team's load on real processes: `python -m benchmarks.load [--only SETUP] [--parts PART ...]`.

It runs on SQLite with folders, and on PostgreSQL, Redis and S3, which it starts on loopback.
The weights should be downloaded already.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from sqlalchemy import select

from benchmarks.annotating import measure_annotating
from benchmarks.browsing import measure_browsing
from benchmarks.crew import hire
from benchmarks.large_project import fill
from benchmarks.light_client import LightClient
from benchmarks.saving import measure_saving
from tests.support.installations import Laptop, Team
from tests.support.servers import S3, PostgreSQL, Redis
from tests.support.service import Service
from twoclicks_core.database import Database
from twoclicks_core.tables import Image

PARTS = ("browsing", "saving", "annotating")
CLASSES = 20


@contextmanager
def team() -> Iterator[Team]:
    with ExitStack() as stack:
        servers = Team(*(stack.enter_context(closing(one())).start() for one in (PostgreSQL, Redis, S3)))
        with patch.dict(os.environ, servers.s3.environment):
            yield servers


@contextmanager
def serving(installation: Laptop, *options: str) -> Iterator[tuple[Service, Database]]:
    with tempfile.TemporaryDirectory() as folder:
        service = Service(Path(folder), *options, **installation.environment()).start()
        try:
            with closing(Database(service.settings.database_url)) as database:
                yield service, database
        finally:
            service.stop()


def settled_bytes(database: Database) -> int:
    """The size of the database, once PostgreSQL has done what autovacuum would within a minute."""
    with database.engine.execution_options(purpose="look").connect() as connection:
        if database.engine.dialect.name == "sqlite":
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        else:
            connection.exec_driver_sql("VACUUM ANALYZE")
            query = "SELECT pg_database_size(current_database())"
        return int(connection.exec_driver_sql(query).scalar_one())


def measure_large_project(installation: Laptop, count: int, parts: list[str]) -> None:
    """With no workers, as the project has no files for them to prepare."""
    with (
        serving(installation, "--no-workers") as (service, database),
        closing(LightClient(service.url, service.token)) as admin,
    ):
        body = {"name": "Large", "classes": [f"class {number}" for number in range(CLASSES)]}
        crew = hire(database, admin.json("POST", "/api/projects", body)["id"])
        empty = settled_bytes(database)
        fill(database, crew.project_id, crew.user_ids, count)
        full = settled_bytes(database)
        print(f"{count:,} images, {10 * count:,} boxes: {(full - empty) / count:,.0f} bytes an image")
        if "browsing" in parts:
            with closing(LightClient(service.url, crew.tokens[0])) as annotator:
                measure_browsing(crew, annotator)
        if "saving" in parts:
            with database.read() as session:
                unsaved = session.scalars(select(Image.id).where(Image.revision == 0)).all()
            saves = measure_saving(service, crew, unsaved)
            print(f"  {(settled_bytes(database) - full) / saves:,.0f} bytes a save of 1 to 10 boxes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("laptop", "team"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=40, help="how long the annotators work")
    options = parser.parse_args()
    for name in [options.only] if options.only else ["laptop", "team"]:
        print(f"== {name}")
        with ExitStack() as stack:
            installation = stack.enter_context(team()) if name == "team" else Laptop()
            if {"browsing", "saving"} & set(options.parts):
                measure_large_project(installation, options.images, options.parts)
            if "annotating" in options.parts:
                with serving(installation) as (service, database):
                    measure_annotating(service, database, options.seconds)


if __name__ == "__main__":
    main()
