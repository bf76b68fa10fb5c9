"""Runs a job in this process, and reads the files in its zip."""

import csv
import zipfile
from io import BytesIO, StringIO

import numpy as np
from PIL import Image

from twoclicks_core import jobs, tables
from twoclicks_core.batch_uploads import BatchUpload
from twoclicks_worker import tasks
from twoclicks_worker.context import RunningJob


def zipped(files):
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def pixels(content):
    return np.asarray(Image.open(BytesIO(content)), int)


def table(content):
    return list(csv.DictReader(StringIO(content.decode("utf-8-sig"), "")))


def finish_job(context, kind, **options):
    """Its result, and the files in its zip if it has one."""
    with context.database.write() as session:
        session.add(job := tables.Job(project_id=1, kind=kind, options=options))
        session.flush()
        attempt = jobs.claim(session, job.id)
    tasks.JOBS[kind](context, RunningJob(context.database, attempt))
    with context.database.read() as session:
        result = session.get_one(tables.Job, job.id).result
    if "file" not in result:
        return result, {}
    with zipfile.ZipFile(context.blobs.file(result["file"]["key"])) as archive:
        return result, {name: archive.read(name) for name in archive.namelist()}


def run_job(context, format="png", **options):
    defaults = {"model_id": 1, "format": format, "threshold": None, "states": None, "splits": None}
    return finish_job(context, "predictions", **defaults | options)


def upload(context, files):
    staged = BatchUpload.create(context.blobs, 1)
    staged.add([("photos.zip", BytesIO(zipped(files)))])
    return staged
