"""The scores of objects as a model's report keeps them."""

from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np

from twoclicks_worker.pipeline.objects.scoring import ObjectScoreboard, Scores
from twoclicks_worker.pipeline.scoring import WORST_IMAGES
from twoclicks_worker.vision.objects.scoring import Ranking

CURVE_POINTS = 25


def score_records(board: ObjectScoreboard) -> list[dict[str, Any]]:
    """The first is the one that a model is known by."""
    masks, parts, boxes = board.mask_scores(), board.part_scores(), board.box_scores()
    unmeasured = (
        "" if masks or board.task == "detect" else " None has true masks, so outlines are not measured."
    )
    accepted = (
        f" Made by a model and accepted by a person: {board.accepted_masks:,}."
        if board.accepted_masks
        else ""
    )
    coverage = board.mask_coverage and f" {board.mask_coverage}"
    sheets = [
        ("Mask AP50", f"True masks on held-out images.{coverage}{accepted}", masks),
        ("Objects with parts AP50", f"True masks of parts on held-out images.{coverage}{accepted}", parts),
        ("Box AP50", f"Boxes on held-out images.{unmeasured}", boxes),
    ]
    if board.masked_images < board.boxed_images:
        sheets.insert(0, sheets.pop())
    return [
        {"metric": metric, "measured_against": against} | _record(board, scores)
        for metric, against, scores in sheets
        if scores
    ]


def _record(board: ObjectScoreboard, scores: Scores) -> dict[str, Any]:
    first, *others = scores.columns
    figures = [
        {"name": column.name, "meaning": column.meaning, "mean": fmean(column.by_index.values())}
        for column in scores.columns
    ]
    ranking = Ranking.at(list(scores.images.values()), scores.iou)
    classes = [
        {
            "class_id": class_id,
            "score": first.by_index.get(index),
            "others": [column.by_index.get(index) for column in others],
            "curve": _curve(ranking, index),
        }
        for index, class_id in enumerate(board.class_ids, 1)
        if scores.errors or index in board.owners.values()
    ]
    by_image = {
        key: Ranking.at([image], scores.iou).f1(board.threshold) for key, image in scores.images.items()
    }
    worst = sorted((f1, key) for key, f1 in by_image.items() if f1 is not None)[:WORST_IMAGES]
    return {
        "images": len(scores.images),
        "mean": figures[0]["mean"],
        "figures": figures,
        "mean_of_parts": board.mean_of_parts(first),
        "classes": classes,
        "errors": [asdict(error) for error in scores.errors],
        "similar": board.kinship.meaning,
        "worst": [{"image_id": key, "score": f1} for f1, key in worst],
    }


def _curve(ranking: Ranking, index: int) -> list[tuple[float, float]]:
    """(recall, precision) along the envelope."""
    precisions = ranking.envelope(index).tolist()
    if not precisions:
        return []
    places = np.unique(np.linspace(0, len(precisions) - 1, CURVE_POINTS).round().astype(int)).tolist()
    return [(round((place + 1) / ranking.wanted[index], 4), round(precisions[place], 4)) for place in places]
