"""An OpenID Connect provider on this machine."""

from contextlib import contextmanager
from operator import attrgetter

import flask
import httpx
import pytest
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from oidc_provider_mock import run_server_in_thread

HTTP = httpx.Client()
"""One for all, as each takes a while to load its certificates."""


class Provider:
    def __init__(self, server):
        self.issuer = f"http://localhost:{server.server_port}"
        self.verifiers = []
        server.app.after_request(self._look)

    def register(self, url):
        """The settings of the service at `url`. Any client that is not registered is taken on trust."""
        body = {"redirect_uris": [f"{url}/api/auth/sso/callback"]}
        client = HTTP.post(f"{self.issuer}/oauth2/clients", json=body).raise_for_status().json()
        return {
            "oidc_issuer": self.issuer,
            "oidc_client_id": client["client_id"],
            "oidc_client_secret": client["client_secret"],
        }

    def name(self, subject, name):
        HTTP.put(f"{self.issuer}/users/{subject}", json={"name": name}).raise_for_status()

    def _look(self, response):
        self.storage = flask.g.oidc_provider_mock_storage
        self.verifiers += flask.request.form.getlist("code_verifier")
        # Its pages would fetch a style sheet from the internet.
        response.set_data(response.get_data().replace(b'href="https://', b'data-href="'))
        return response


@contextmanager
def running_provider():
    with run_server_in_thread(require_nonce=True) as server, pytest.MonkeyPatch.context() as patch:
        # oidc-provider-mock 0.4.8 reads these, which Authlib 1.10 keeps only in the request's payload.
        for name in "redirect_uri", "data":
            patch.setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
        yield Provider(server)
