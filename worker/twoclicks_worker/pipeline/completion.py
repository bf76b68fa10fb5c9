"""Completes an image's pseudo-label with a model that was trained on the same labels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor

from twoclicks_core.examples import Example
from twoclicks_core.masks import split_indices
from twoclicks_core.recipes import Method
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.guesses import stroke_masks
from twoclicks_worker.pipeline.labelling import RULED_OUT, class_prior
from twoclicks_worker.pipeline.model import Model, ModelInfo
from twoclicks_worker.pipeline.model_file import (
    encode_model,
    encoder_network,
    open_model,
    prefixed,
    take_prefixed,
)
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.pipeline.pseudo_labels import PseudoLabel
from twoclicks_worker.vision.geometry import PATCH, Size, filled_box, resize_indices
from twoclicks_worker.vision.label_uncertainty import Spread, doubt
from twoclicks_worker.vision.networks import TOKEN_WIDTHS

LIKELY, POSSIBLE = 0.75, 0.25
_SPREAD = "spread."


class _CompleterInfo(BaseModel):
    model: ModelInfo
    easiness: Mapping[str, float]


class Completer:
    def __init__(
        self,
        encoders: Encoders,
        method: Method,
        model: Model,
        spread: Spread | None,
        easiness: Mapping[str, float],
    ) -> None:
        """The last three are what its training gave."""
        self._encoders, self._method = encoders, method
        self._model, self._spread, self._easiness = model, spread, easiness
        self._class_ids = list(model.info.classes)

    @classmethod
    def load(cls, path: Path, encoders: Encoders, method: Method) -> Self:
        device, spread = encoders.networks.device, None
        with open_model(path) as (text, tensors):
            info = _CompleterInfo.model_validate_json(text)
            if weights := take_prefixed(_SPREAD, tensors):
                width = TOKEN_WIDTHS[encoder_network(info.model.encoder)]
                spread = Spread(width, len(info.model.classes) + 1).to(device)
                spread.load_state_dict(weights)
            return cls(encoders, method, Model.build(info.model, tensors, device), spread, info.easiness)

    def to_bytes(self) -> bytes:
        spread = {} if self._spread is None else prefixed(_SPREAD, self._spread.state_dict())
        info = _CompleterInfo(model=self._model.info, easiness=self._easiness)
        return encode_model(info, self._model.tensors | spread)

    def complete(self, example: Example, photo: Photo, drawn: PseudoLabel) -> PseudoLabel:
        """`drawn` has the example's boxes and true masks."""
        if self._spread is not None and example.labels.boxes:
            return self._trim_boxes(example, photo, drawn)
        if not example.has_unplaced_classes:
            return drawn

        prior = class_prior(example, self._class_ids)
        # A class that has boxes or masks is where those are, if they are complete.
        if example.labels.done:
            prior[drawn.indices[drawn.indices > 0]] = RULED_OUT
        believed, probabilities = self._believe(photo, prior)
        believed[prior[believed] == RULED_OUT] = 0
        unsure = _enlarge(probabilities.amax(2), photo.size) < LIKELY
        if self._method.labeller == "spread":
            spread = stroke_masks(self._encoders, self._class_ids, example, photo)
            if spread is not None:
                spread = resize_indices(spread, photo.size)
                np.copyto(believed, spread, "unsafe", (spread > 0) & (prior[spread] == 0))
        np.copyto(believed, drawn.indices, where=drawn.indices > 0)

        # A class is easy if most of where it may be is where it is likely to be. One that is not found is 0.
        shown = probabilities[..., 1:][..., torch.from_numpy(prior[1:] == 0)]
        shares = (shown > LIKELY).sum((0, 1)) / (shown > POSSIBLE).sum((0, 1)).clamp(min=1)
        easiness = float(shares.mean()) if len(shares) else 1.0
        if example.bare_tags:
            # What runs all along the frame is more often the scene, such as a bird's sky, than the object.
            frame = np.concatenate([believed[[0, -1]].ravel(), believed[:, [0, -1]].ravel()])
            easiness *= float((frame == 0).mean())
        easiness = self._easiness.get(example.name, easiness)
        return PseudoLabel(believed, drawn.instances, unsure & (drawn.indices == 0), easiness)

    def _believe(self, photo: Photo, prior: np.ndarray) -> tuple[NDArray[np.uint16], Tensor]:
        """Class indices (height, width), and probabilities (rows, columns, classes)."""
        scores, context = self._model.cells(self._encoders, photo)
        scores = (scores + torch.from_numpy(prior).to(scores.device)).log_softmax(2)
        return self._model.label(self._encoders, photo, (scores, context)), scores.exp().cpu()

    def _trim_boxes(self, example: Example, photo: Photo, drawn: PseudoLabel) -> PseudoLabel:
        """Each filled box keeps the pixels that the model gives to a class with a box over them."""
        assert self._spread is not None
        believed, _ = self._believe(photo, class_prior(example, self._class_ids))
        indices = np.where(drawn.instances > 0, np.uint16(0), drawn.indices)
        for box in example.labels.boxes:
            if box.class_id in self._class_ids:
                index, window = (
                    self._class_ids.index(box.class_id) + 1,
                    filled_box(box.box, photo.size).window,
                )
                indices[window][believed[window] == index] = index

        tokens, windows = self._model.tokens(self._encoders, photo)
        doubts = torch.zeros(windows[-1][3] // PATCH, windows[-1][2] // PATCH, len(self._class_ids) + 1)
        for tile, corners in zip(tokens, windows, strict=True):
            x0, y0, x1, y1 = (side // PATCH for side in corners)
            values = doubt(
                self._model.head.classifier,
                self._spread,
                torch.tensor(tile, device=self._model.head.device),
            )
            doubts[y0:y1, x0:x1] = values.view(y1 - y0, x1 - x0, -1).cpu()
        unsure = np.zeros(indices.shape, bool)
        for index, mask in split_indices(drawn.indices * (drawn.instances > 0)):
            unsure[mask.window] |= mask.pixels & (_enlarge(doubts[..., index], photo.size)[mask.window] > 0.5)
        instances = drawn.instances * (indices == drawn.indices)
        return replace(drawn, indices=indices, instances=instances, unsure=unsure)


def _enlarge(plane: Tensor, size: Size) -> np.ndarray:
    return cv2.resize(plane.contiguous().numpy(), size)
