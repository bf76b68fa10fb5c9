"""What the client raises. The text of each is the server's own, and names the cause and the fix."""

import httpx

from twoclicks.client.records import Job, Labels
from twoclicks_core.errors import UserError


class ApiError(UserError):
    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or None if there was no reply."""


class ConflictError(ApiError):
    """The labels changed after they were read, and nothing was saved. Apply the edit to `current`."""

    def __init__(self, message: str, current: Labels) -> None:
        super().__init__(message, httpx.codes.CONFLICT)
        self.current = current


class JobError(UserError):
    """The job failed or was cancelled."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.error or f"Job {job.id} was {job.state}.")
        self.job = job


def read_error(response: httpx.Response) -> ApiError:
    try:
        body = response.json()
        message = str(body["detail"])
    except ValueError, KeyError, TypeError:
        # A proxy's reply, or some other site's.
        return ApiError(
            f"{response.url} answered {response.status_code} {response.reason_phrase}. "
            "Check the address, and that twoclicks is running there.",
            response.status_code,
        )
    if "current" in body:
        return ConflictError(message, Labels.model_validate(body["current"]))
    return ApiError(message, response.status_code)
