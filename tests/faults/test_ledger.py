"""The fault test means something only if its checks can fail."""

import zipfile
from io import BytesIO

import numpy as np
import pytest
import safetensors.numpy

from tests.faults.clients import photo
from tests.faults.ledger import Ledger

FIRST, SECOND, UNANSWERED = ["a", "b"], ["c", "d"], ["e", "f"]
DONE = {
    "id": 1,
    "kind": "export",
    "state": "done",
    "error": None,
    "model_id": None,
    "result": {},
    "finished_at": 1,
}


def zipped(content):
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        archive.writestr("a.jpg", content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kept", "current", "violation"),
    [
        ([FIRST, SECOND], SECOND, None),
        ([FIRST, SECOND, UNANSWERED], UNANSWERED, None),
        ([FIRST], FIRST, "lost the acknowledged revision 2"),
        ([FIRST, UNANSWERED], UNANSWERED, "lost the acknowledged revision 2"),
        ([FIRST, SECOND, UNANSWERED[:1]], UNANSWERED[:1], "not one whole save"),
        ([FIRST, SECOND, SECOND], SECOND, "not one whole save"),
        ([FIRST, SECOND], FIRST, "not those of its last save"),
    ],
)
def test_a_lost_torn_or_doubled_save_is_found(kept, current, violation):
    ledger = Ledger()
    ledger.sent_labels[1], ledger.saves[1] = [FIRST, SECOND, UNANSWERED], [(1, FIRST), (2, SECOND)]
    ledger.check_labels(1, list(enumerate(kept, 1)), (len(kept), current))
    assert violation in ledger.violations[0] if violation else not ledger.violations


@pytest.mark.parametrize(
    ("kind", "whole"),
    [("picture", photo(1)), ("zip", zipped(photo(1))), ("model", safetensors.numpy.save({"a": np.ones(9)}))],
    ids=["picture", "zip", "model"],
)
def test_a_cut_file_is_found(kind, whole):
    ledger = Ledger()
    ledger.check_file("/whole", kind, whole)
    assert not ledger.violations
    ledger.check_file("/cut", kind, whole[:-2])
    ledger.check_file("/empty", kind, b"")
    assert [violation.split()[0] for violation in ledger.violations] == ["/cut", "/empty"]


def test_a_cut_original_and_a_cut_picture_in_a_whole_zip_are_found():
    ledger = Ledger()
    ledger.sent_files["1.jpg"] = photo(1)
    ledger.check_original("1.jpg", photo(1)[:-1])
    ledger.check_file("/zip", "zip", zipped(photo(1)[:-100]))
    assert len(ledger.violations) == 2


@pytest.mark.parametrize("change", [{"state": "running"}, {"finished_at": 2}, {"result": {"images": 1}}])
def test_a_job_that_ends_twice_is_found(change):
    ledger = Ledger()
    for job in DONE | {"state": "running"}, DONE, DONE:
        ledger.saw_job(job)
    assert not ledger.violations
    ledger.saw_job(DONE | change)
    assert "ended twice" in ledger.violations[0]


@pytest.mark.parametrize(
    ("error", "in_words"),
    [
        ("The disk is full. Make room, then start the job again.", True),
        (None, False),
        ("The job failed (OperationalError: database or disk is full).", False),
        ("No image could be read.", False),
    ],
)
def test_a_failed_job_must_give_its_true_cause_in_words(error, in_words):
    ledger = Ledger()
    ledger.saw_job(DONE | {"state": "failed", "error": error})
    assert (not ledger.violations) == in_words
