"""Checks a request's access at times when FastAPI does not: before its JSON is read, and while it lasts."""

from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from typing import Any

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import get_dependant, solve_dependencies
from fastapi.routing import APIRoute

from twoclicks_server.errors import malformed

_guards: set[Callable[..., Any]] = set()
_early_guards: dict[Callable[..., Any], Callable[..., Any]] = {}


def guard[Check: Callable[..., Any]](check: Check) -> Check:
    """Marks a dependency that refuses callers who may not use a route, and that changes nothing."""
    _guards.add(check)
    return check


def also_guarded_by[Endpoint: Callable[..., Any]](
    check: Callable[..., Any],
) -> Callable[[Endpoint], Endpoint]:
    """For an endpoint that checks access itself. Only `run_guards` runs `check`, so most requests skip it."""

    def register(endpoint: Endpoint) -> Endpoint:
        _early_guards[endpoint] = check
        return endpoint

    return register


async def run_guards(request: Request) -> None:
    """Those of the route that the request has reached. Raises HTTPException as they do."""
    route = request.scope.get("route")
    if not isinstance(route, APIRoute):
        return
    guards = Dependant(dependencies=list(_guards_of(route.dependant)))
    if check := _early_guards.get(route.endpoint):
        guards.dependencies.append(get_dependant(path=route.path, call=check))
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
