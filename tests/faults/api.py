"""Requests that never retry, and that enter each answer in the ledger."""

import httpx

SECONDS_AN_ANSWER = 60
_FAIR_REFUSALS = {413, 429, 503, 507}


class OutageError(Exception):
    """The request was refused or dropped. What it asked for may have been done all the same."""


class Api:
    def __init__(self, url, token, ledger):
        self._ledger = ledger
        self._client = httpx.Client(
            base_url=f"{url}/api",
            headers={"Authorization": f"Bearer {token}"},
            timeout=SECONDS_AN_ANSWER,
            trust_env=False,
        )

    def close(self):
        self._client.close()

    def get(self, path, **parameters):
        return self.request("GET", path, params=parameters).json()

    def post(self, path, **options):
        return self.request("POST", path, **options).json()

    def fetch(self, path):
        return self.request("GET", path).content

    def request(self, method, path, **options):
        """Raises OutageError unless it succeeds."""
        what, ledger = f"{method} {path}", self._ledger
        try:
            response = self._client.request(method, path, **options)
        except httpx.TransportError as error:
            ledger.count("Answers", "dropped")
            ledger.expect(not isinstance(error, httpx.ReadTimeout), f"{what} was never answered.")
            raise OutageError(what) from error
        status = response.status_code
        ledger.count("Answers", str(status))
        if response.is_success:
            return response
        if ledger.expect(status in _FAIR_REFUSALS, f"{what} gave {status}: {response.text[:300]}"):
            ledger.check_reason(f"The {status} of {what}", response.json()["detail"])
        raise OutageError(f"{what} gave {status}: {response.text[:300]}")
