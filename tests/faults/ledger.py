"""What the clients sent and were told, and the promises that it must bear out. It does no I/O."""

import hashlib
import re
import threading
import zipfile
from collections import Counter, defaultdict
from io import BytesIO

import safetensors.numpy
from PIL import Image

ENDED = ("done", "failed", "cancelled")
_NOT_WORDS = re.compile(r"Traceback|[A-Za-z](Error|Exception)\b|Errno|\[SQL|psycopg|sqlite3|exit code")
# The clients send only good input, so nothing else may be blamed.
_CAUSES = re.compile(r"memory|interrupted|disk|database|storage|store|broker|worker", re.IGNORECASE)


class Ledger:
    def __init__(self):
        self.violations = []
        self.counts = defaultdict(Counter)
        """By table and row, for the report."""
        self.sent_labels = defaultdict(list)
        """By image id, answered or not. No two are alike."""
        self.saves = defaultdict(list)
        """By image id, the (revision, labels) of each acknowledged save."""
        self.sent_files = {}
        """By name, answered or not."""
        self.images = {}
        """The name of each acknowledged image, by id."""
        self.jobs = {}
        """Each job as it was last seen or, once it has ended, as it was first seen so."""
        self.hit_jobs = set()
        self._digests = {}
        self._counting = threading.Lock()

    def expect(self, holds, violation):
        if not holds:
            self.violations.append(violation)
        return holds

    def count(self, table, row):
        with self._counting:
            self.counts[table][row] += 1

    def check_reason(self, what, text):
        """For a refusal or a failure."""
        in_words = text and not _NOT_WORDS.search(text) and _CAUSES.search(text)
        self.expect(in_words, f"{what} does not give the cause in words: {text!r}")

    def saw_upload(self, image_id, name):
        known = self.images.setdefault(image_id, name)
        self.expect(known == name, f"Image {image_id} was {known}, and its id went to {name}.")

    def saw_job(self, job):
        before = self.jobs.get(job["id"])
        if before and before["state"] in ENDED:
            fields = ("kind", "state", "error", "model_id", "result", "finished_at")
            same = all(before[field] == job[field] for field in fields)
            self.expect(same, f"Job {job['id']} ended twice: {before}, then {job}.")
            return
        self.jobs[job["id"]] = job
        if job["state"] in ("failed", "cancelled"):
            self.check_reason(f"Job {job['id']} ({job['kind']}, {job['state']})", job["error"])

    def unfinished_jobs(self):
        return [job for job in list(self.jobs.values()) if job["state"] not in ENDED]

    def check_labels(self, image_id, history, current):
        """`history` has (revision, labels), oldest first, and `current` is one of those."""
        for save in self.saves[image_id]:
            self.expect(save in history, f"Image {image_id} lost the acknowledged revision {save[0]}.")
        kept = [labels for _, labels in history]
        for number, (revision, labels) in enumerate(history, 1):
            whole = labels in self.sent_labels[image_id] and kept.count(labels) == 1 and revision == number
            self.expect(whole, f"Revision {revision} of image {image_id} is not one whole save: {labels}")
        newest = history[-1] if history else (0, [])
        self.expect(current == newest, f"The labels of image {image_id} are not those of its last save.")

    def check_original(self, name, content):
        self.expect(content == self.sent_files.get(name), f"The original of {name} has other bytes.")

    def check_file(self, url, kind, content):
        """What `decode` gives, or None. A file is whole, and stays the same."""
        digest = hashlib.sha256(content).digest()
        self.expect(self._digests.setdefault(url, digest) == digest, f"{url} has changed.")
        try:
            return decode(kind, content)
        except Exception as error:
            self.violations.append(f"{url} gave {len(content)} bytes that are no whole {kind}: {error!r}")
            return None


def decode(kind, content):
    """A picture's size, a zip's names or a model's tensors."""
    match kind:
        case "picture":
            assert content.endswith((b"\xff\xd9", b"IEND\xaeB`\x82")), "It has no end."
            with Image.open(BytesIO(content)) as picture:
                picture.load()
                return picture.size
        case "zip":
            with zipfile.ZipFile(BytesIO(content)) as archive:
                for name in archive.namelist():
                    member = archive.read(name)
                    if name.endswith((".jpg", ".png")):
                        decode("picture", member)
                return archive.namelist()
        case "model":
            return safetensors.numpy.load(content)
