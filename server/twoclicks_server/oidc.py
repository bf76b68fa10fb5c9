"""Asks an OpenID Connect provider who someone is: the code flow with PKCE, by Authlib."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client

from twoclicks_core.errors import UnavailableError
from twoclicks_core.names import as_name, storable
from twoclicks_core.settings import Settings
from twoclicks_server.accounts import digest

logger = logging.getLogger(__name__)

CALLBACK = "/api/auth/sso/callback"
TIMEOUT_SECONDS = 10
_NAME_CLAIMS = ("name", "preferred_username", "email")


@dataclass(frozen=True)
class Identity:
    subject: str
    """The issuer and the subject, which alone say who this is."""
    name: str


class _Client(OAuth2Mixin, OpenIDMixin):
    client_cls = OAuth2Client


def state_of(seed: str) -> str:
    """A sign-in's state, nonce and verifier all follow from its seed, so any server can finish it."""
    return digest(f"state {seed}")


def authorization_url(settings: Settings, seed: str) -> str:
    with _provider(settings) as client:
        found = client.create_authorization_url(
            settings.url + CALLBACK, state=state_of(seed), nonce=_nonce(seed), code_verifier=_verifier(seed)
        )
        return str(found["url"])


def identify(settings: Settings, seed: str, code: str) -> Identity:
    with _provider(settings) as client:
        token = client.fetch_access_token(settings.url + CALLBACK, code=code, code_verifier=_verifier(seed))
        claims = client.parse_id_token(token, _nonce(seed))
        if claims is None or not claims["sub"]:
            raise ValueError("The reply has no ID token with a subject.")
        # The standard lets a provider keep names out of the ID token.
        has_more = not _name_in(claims) and "userinfo_endpoint" in client.server_metadata
        profile = client.userinfo(token=token) if has_more else claims
        subject = f"{claims['iss']} {claims['sub']}"
        if storable(subject) != subject:
            raise ValueError("The subject is not text.")
        return Identity(subject, as_name(_name_in(profile)))


@contextmanager
def _provider(settings: Settings) -> Iterator[_Client]:
    """It remembers nothing between calls, so a key that the provider adds or withdraws counts at once."""
    assert settings.oidc_issuer is not None
    try:
        yield _Client(
            FrameworkIntegration("sso"),
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret,
            server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid profile email",
                "code_challenge_method": "S256",
                "timeout": TIMEOUT_SECONDS,
            },
        )
    except (httpx2.HTTPError, AuthlibBaseError, ValueError, RuntimeError) as error:
        logger.warning("Single sign-on at %s failed: %r", settings.oidc_issuer, str(error))
        raise UnavailableError(
            "The single sign-on provider cannot be reached, or does not accept this server. "
            "Try again, or ask the admin to read the server's log."
        ) from None


def _nonce(seed: str) -> str:
    return digest(f"nonce {seed}")


def _verifier(seed: str) -> str:
    return digest(f"verifier {seed}")


def _name_in(claims: dict[str, Any]) -> str:
    return next((str(claims[claim]) for claim in _NAME_CLAIMS if claims.get(claim)), "")
