"""Checks a request's access at times when FastAPI does not: before its JSON is read, and while it lasts."""

from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from typing import Any

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import solve_dependencies
from fastapi.routing import APIRoute

from twoclicks_server.errors import malformed

_guards: set[Callable[..., Any]] = set()


def guard[Check: Callable[..., Any]](check: Check) -> Check:
    """Marks a dependency that refuses callers who may not use a route, and that changes nothing."""
    _guards.add(check)
    return check


async def run_guards(request: Request) -> None:
    """Those of the route that the request has reached. Raises HTTPException as they do."""
    route = request.scope.get("route")
    if not isinstance(route, APIRoute):
        return
    guards = Dependant(dependencies=list(_guards_of(route.dependant)))
    async with AsyncExitStack() as stack:
        solved = await solve_dependencies(
            request=request, dependant=guards, async_exit_stack=stack, embed_body_fields=False
        )
    if solved.errors:
        raise malformed(solved.errors)


def _guards_of(dependant: Dependant) -> Iterator[Dependant]:
    for dependency in dependant.dependencies:
        if dependency.call in _guards:
            yield dependency
        else:
            yield from _guards_of(dependency)
