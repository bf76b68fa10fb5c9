"""What keeps other sites from using a person's browser against the service: checks, headers and cookies."""

import re
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response

from twoclicks_core.settings import LOOPBACK

_PORT = re.compile(r":\d+$")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob: data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_YEAR_SECONDS = 365 * 24 * 3600


def safe_headers(url: str, *, is_page: bool) -> list[tuple[bytes, bytes]]:
    """For every reply that does not set its own."""
    headers = {
        # A reply of the API may hold what a user wrote, so it runs nothing even when it is opened by itself.
        "content-security-policy": _POLICY
        if is_page
        else "default-src 'none'; frame-ancestors 'none'; sandbox allow-downloads",
        "cache-control": "no-cache" if is_page else "no-store",
        "cross-origin-resource-policy": "same-origin",
        "x-content-type-options": "nosniff",
        "referrer-policy": "same-origin",
    }
    # Browsers ignore this on plain HTTP to another machine, and log an error.
    if is_page and (_is_https(url) or urlsplit(url).hostname in LOOPBACK):
        headers["cross-origin-opener-policy"] = "same-origin"
    if _is_https(url):
        headers["strict-transport-security"] = f"max-age={_YEAR_SECONDS}"
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def check_host(request: Request, url: str) -> None:
    """Stops a web page from reaching the service by pointing its own name at this machine."""
    host = _PORT.sub("", request.headers.get("host", "")).strip("[]").lower()
    if host not in LOOPBACK and host != urlsplit(url).hostname:
        raise HTTPException(
            400, f"This service answers at {url}. To use another address, start it with --url ADDRESS."
        )


def check_origin(request: Request, url: str) -> None:
    """Browsers say where a write comes from. Other programs say nothing, and hold no one's cookie."""
    headers = request.headers
    if origin := headers.get("origin"):
        scheme, _, place = origin.partition("://")
        # Anyone on the network can forge a page at the plain twin of an HTTPS address.
        is_twin = _is_https(url) and scheme != "https" and host_of(origin) not in LOOPBACK
        ours = place in (headers.get("host"), urlsplit(url).netloc) and not is_twin
    else:
        ours = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    if not ours:
        raise HTTPException(403, f"The request came from another site. Use {url}, or an API token.")


def host_of(origin: str) -> str:
    return _PORT.sub("", origin.partition("://")[2]).strip("[]")


def cookie_name(url: str, purpose: str = "session") -> str:
    """Browsers share cookies between ports, so two services on one host need different names.

    With `__Host-`, they take the cookie only over HTTPS, and never from another name in the same domain.
    """
    port = urlsplit(url).port
    return f"{'__Host-' if _is_https(url) else ''}twoclicks_{purpose}{f'_{port}' if port else ''}"


def set_cookie(response: Response, url: str, purpose: str, value: str, seconds: int = _YEAR_SECONDS) -> None:
    """Lax, so that it comes with a link from elsewhere and with the way back from single sign-on."""
    response.set_cookie(
        cookie_name(url, purpose), value, seconds, httponly=True, samesite="lax", secure=_is_https(url)
    )


def delete_cookie(response: Response, url: str, purpose: str) -> None:
    set_cookie(response, url, purpose, "", 0)


def _is_https(url: str) -> bool:
    return url.startswith("https:")
