"""A classifier that has learnt from the labels fills in what they leave open."""

import cv2
import numpy as np
import torch

from twoclicks_worker.vision.evidence import Evidence
from twoclicks_worker.vision.geometry import PATCH
from twoclicks_worker.vision.head import TokenClassifier

SURE = 0.7


@torch.inference_mode()
def complete(evidence: Evidence, teacher: TokenClassifier, tokens: np.ndarray, prior: np.ndarray) -> Evidence:
    """Gives a class to the cells that the teacher is sure of, but never against what a person drew.

    `tokens` is (cells, width) of the evidence's tile, and `prior` (classes,) is added to its scores.
    """
    device = teacher.mean.device
    scores = teacher.classify_tile(torch.tensor(tokens, device=device)) + torch.from_numpy(prior).to(device)
    grid = np.floor_divide(evidence.states.shape, PATCH).tolist()
    sureness, best = (part.view(grid).cpu().numpy() for part in scores.softmax(1).max(1))
    best = best.astype(np.int16)
    # A cell cannot say where in it an outline runs, so those beside another class are left open.
    inner = cv2.morphologyEx(best, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    sure, best = (cells.repeat(PATCH, 0).repeat(PATCH, 1) for cells in (inner & (sureness > SURE), best))
    drawn = evidence.states if evidence.drawn is None else evidence.drawn
    return Evidence(np.where(sure & evidence.allowed[drawn, best], best, evidence.states), evidence.allowed)
