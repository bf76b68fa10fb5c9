"""Tests must never reach a developer's own database, broker or bucket."""

import os

# Weights are shared, as they are large.
_KEPT = ("TWOCLICKS_WEIGHTS", "TWOCLICKS_DEVICE")


def forget_own_settings():
    for variable in list(os.environ):
        if variable.startswith(("TWOCLICKS_", "AWS_")) and variable not in _KEPT:
            del os.environ[variable]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
