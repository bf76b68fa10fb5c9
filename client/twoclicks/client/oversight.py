"""For admins: the audit trail and webhooks."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from twoclicks.client.connection import Connection, FilePath, given
from twoclicks.client.oversight_records import AuditEvent, Delivery, Webhook

EVENTS_A_REQUEST = 1000


class Oversight(Connection):
    def audit_trail(
        self,
        project_id: int | None = None,
        *,
        action: str | None = None,
        user: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[AuditEvent]:
        """One project's events or the whole server's, newest first, fetched as they are read."""
        query = given(action=action, user=user, limit=EVENTS_A_REQUEST) | _period(since, until)
        while page := self.request("GET", _trail(project_id), params=query):
            yield from (AuditEvent(**entry) for entry in page)
            query["before"] = page[-1]["id"]

    def export_audit_trail(
        self,
        path: FilePath,
        project_id: int | None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> None:
        """Write the events as CSV."""
        self._save(f"{_trail(project_id)}.csv", path, params=_period(since, until))

    def add_webhook(self, url: str, project_id: int | None = None) -> Webhook:
        """For one project's jobs or for all. Keep its `secret`, which cannot be had again."""
        return Webhook(**self.request("POST", "webhooks", json=given(url=url, project_id=project_id)))

    def webhooks(self) -> list[Webhook]:
        return [Webhook(**entry) for entry in self.request("GET", "webhooks")]

    def delete_webhook(self, webhook_id: int) -> None:
        self.request("DELETE", f"webhooks/{webhook_id:d}")

    def test_webhook(self, webhook_id: int) -> Delivery:
        """Have the server send one message now."""
        return Delivery(**self.request("POST", f"webhooks/{webhook_id:d}/test"))

    def deliveries(self, webhook_id: int) -> list[Delivery]:
        """The latest hundred, newest first."""
        return [Delivery(**entry) for entry in self.request("GET", f"webhooks/{webhook_id:d}/deliveries")]


def _trail(project_id: int | None) -> str:
    return "audit" if project_id is None else f"projects/{project_id:d}/audit"


def _period(since: datetime | None, until: datetime | None) -> dict[str, Any]:
    """A time with no zone is this machine's, as elsewhere in Python."""
    return {name: time.astimezone().isoformat() for name, time in given(since=since, until=until).items()}
