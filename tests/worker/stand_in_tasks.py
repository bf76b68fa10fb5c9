"""Tasks with no models, for testing the queues. Files in the data folder steer and record them."""

import os

from tests.support import wait_for
from twoclicks_core import errors


def record(context, text):
    with (context.settings.data / "record").open("a") as file:
        print(text, file=file)


def wait_for_gate(context):
    wait_for((context.settings.data / "gate").exists)


def echo(context, **kwargs):
    return kwargs


def fail(context, kind):
    raise getattr(errors, kind, ZeroDivisionError)("Draw a box first.")


def gated(context, text):
    record(context, text)
    wait_for_gate(context)
    return {"text": text}


def warm_up(context):
    context.announce(device="abacus")


def background_step(context):
    chores = sorted(context.settings.data.glob("chore-*"))
    for chore in chores[:1]:
        record(context, chore.name)
        chore.unlink()
    return len(chores) > 1


def training(context, job):
    job.log(f"process {os.getpid()}")
    job.report("Fitting", 0.5, seconds_left=7)
    match job.options["do"]:
        case "wait":
            wait_for_gate(context)
        case "refuse":
            raise errors.InputError("Label an image first.")
        case "crash":
            raise KeyError("oops")
        case "allocate":
            bytearray(2**60)
        case "exit":
            os._exit(3)
    with context.database.write() as session:
        job.finish(session, model_id=42)


INTERACTIVE = {"echo": echo, "fail": fail, "gated": gated, "predict": gated}
JOBS = {"training": training}
