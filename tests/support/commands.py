"""Runs the `twoclicks` command in this process."""

import sys

import pytest

from twoclicks.cli import main


def run(line):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["twoclicks", *line.split()])
        main()


def mean_iou(capsys, arguments):
    run(f"evaluate {arguments}")
    name, score = capsys.readouterr().out.splitlines()[-1].split()
    assert name == "mIoU"
    return float(score)
