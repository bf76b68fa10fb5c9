"""From a data set to scored objects, through the commands and with the real weights."""

import json
import re
from pathlib import Path

from tests.support.commands import run
from tests.support.datasets import write_close_ups
from twoclicks_worker.vision.geometry import Scale


def test_boxes_train_a_model_whose_results_can_be_scored(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TWOCLICKS_CACHE", "cache")
    monkeypatch.setattr("twoclicks_worker.pipeline.objects.training.STEPS", (40, 40))
    monkeypatch.setattr(
        "twoclicks_worker.pipeline.objects.training.choose_object_scale", lambda _: Scale(224)
    )
    monkeypatch.setattr("twoclicks_worker.pipeline.objects.masking.STEPS", (10, 10))
    monkeypatch.setattr("twoclicks_worker.vision.objects.crops.BATCH_CELLS", 800)
    write_close_ups(Path("data"), train=range(2))

    run("train data --task instance --method filled-boxes --out model")
    run("predict model data/JPEGImages --out found")
    document = json.loads(Path("found/results.json").read_bytes())
    assert document["images"][0] == {"id": 1, "file_name": "train/0-0.jpg", "width": 320, "height": 240}
    assert 0.01 <= min(one["score"] for one in document["annotations"]) < document["info"]["threshold"]
    capsys.readouterr()
    run("evaluate found data --task instance")
    masks, boxes = map(float, re.findall(r"^Mean\s+([\d.]+)", capsys.readouterr().out, re.MULTILINE))
    assert masks > 30
    assert boxes > 50
