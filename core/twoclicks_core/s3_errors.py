"""What went wrong with S3, in words."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from botocore import exceptions

from twoclicks_core.blobs import StoreError, StoreFullError, StoreUnavailableError

logger = logging.getLogger(__name__)

NO_BUCKET = "The file store's bucket does not exist. Make it, or correct TWOCLICKS_STORAGE."
_REFUSED = (
    "The file store refused access. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
    "and that they may list, read, write and delete in the bucket."
)
_NO_KEYS = "There are no keys for the file store. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
_FULL = "The file store is full. Ask the server's admin to make room, then try again."
_UNREACHABLE = (
    "The file store cannot be reached, or broke off. "
    "Try again soon; if it lasts, check that S3 is up, and AWS_ENDPOINT_URL."
)
_SKEWED = "The file store refused access, as its clock and this machine's differ. Set them."
_FULL_CODES = "QuotaExceeded", "XMinioAdminBucketQuotaExceeded"
_BROKEN = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError


@contextmanager
def explained(key: str = "") -> Iterator[None]:
    """Raises FileNotFoundError if `key` is missing, and StoreError for all else."""
    try:
        yield
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if key and code in ("NoSuchKey", "404"):
            raise FileNotFoundError(2, "It is not in the file store", key) from None
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        logger.warning("S3 answered %s with %s %r", error.operation_name, status, code)
        raise _refusal(status, code) from None
    except exceptions.NoCredentialsError, exceptions.PartialCredentialsError:
        raise StoreError(_NO_KEYS) from None
    except exceptions.BotoCoreError as error:
        # Its text may hold the endpoint's address, with a password in it.
        logger.warning("S3 failed with %s", kind := type(error).__name__)
        if isinstance(error, _BROKEN):
            raise StoreUnavailableError(_UNREACHABLE) from None
        raise StoreError(
            f"The file store cannot be used ({kind}). Check TWOCLICKS_STORAGE and the AWS_ settings."
        ) from None


def _refusal(status: int, code: str) -> StoreError:
    if status == 507 or code in _FULL_CODES:
        return StoreFullError(_FULL)
    if status >= 500 or status == 429 or code == "RequestTimeout":
        return StoreUnavailableError(f"The file store is busy or failing ({code or status}). Try again soon.")
    if code == "NoSuchBucket":
        return StoreError(NO_BUCKET)
    if code == "RequestTimeTooSkewed":
        return StoreError(_SKEWED)
    if status in (401, 403) or code == "ExpiredToken":
        return StoreError(_REFUSED)
    return StoreError(
        f"The file store answered with the error {code or status}. Check TWOCLICKS_STORAGE and AWS_REGION."
    )
