"""Whether a caller's token still exists when their write gets its turn.

The write may have waited for a restore, after which its ids stand for other rows and people.
"""

from fastapi import HTTPException
from sqlalchemy import Connection, bindparam, exists, select

from twoclicks_core.statements import Statement
from twoclicks_core.tables import Token
from twoclicks_server.accounts import Caller

IS_SIGNED_IN = exists().where(Token.digest == bindparam("token_digest")).label("is_signed_in")
_ASK = Statement(select(IS_SIGNED_IN))


def not_signed_in() -> HTTPException:
    return HTTPException(
        401,
        "Sign in, or send a valid API token in the header Authorization: Bearer TOKEN.",
        {"WWW-Authenticate": "Bearer"},
    )


def check_signed_in(caller: Caller, connection: Connection) -> None:
    if not _ASK.run(connection, token_digest=caller.token_digest)[0].is_signed_in:
        raise not_signed_in()
