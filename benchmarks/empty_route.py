"""What a save is compared with: a FastAPI route that makes one durable commit and nothing else.

`python -m benchmarks.empty_route PORT`, with TWOCLICKS_DATABASE_URL set.
"""

import os
import sys
import threading
from contextlib import nullcontext

import uvicorn
from fastapi import FastAPI
from sqlalchemy import Column, Integer, MetaData, Table, create_engine, event, insert


def create_app(url: str) -> FastAPI:
    engine = create_engine(url, pool_size=10)
    is_sqlite = engine.dialect.name == "sqlite"
    if is_sqlite:
        event.listen(engine, "connect", lambda opened, _: opened.execute("PRAGMA synchronous = FULL"))
    # SQLite's own wait for its lock sleeps, which would make this route easier to match.
    turn = threading.Lock() if is_sqlite else nullcontext()
    table = Table("commits", MetaData(), Column("id", Integer, primary_key=True))
    table.create(engine, checkfirst=True)
    app, statement = FastAPI(), insert(table)

    @app.put("/commit")
    def commit() -> None:
        with turn, engine.begin() as connection:
            connection.execute(statement)

    return app


if __name__ == "__main__":
    uvicorn.run(create_app(os.environ["TWOCLICKS_DATABASE_URL"]), port=int(sys.argv[1]), log_level="error")
