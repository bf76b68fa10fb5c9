"""A trained model of separate objects: its file, and its predictions."""

from dataclasses import dataclass
from itertools import compress
from typing import Literal, Self

import torch
from pydantic import BaseModel, Field, model_validator
from torch import Tensor

from twoclicks_core.names import MAX_CLASSES
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.model_file import encode_model, encoder_network, prefixed, take_prefixed
from twoclicks_worker.pipeline.objects.looking import look
from twoclicks_worker.pipeline.objects.masking import Masker, MaskingInfo
from twoclicks_worker.pipeline.objects.parts import group_parts
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.geometry import Scale
from twoclicks_worker.vision.networks import TOKEN_WIDTHS
from twoclicks_worker.vision.objects.boxes import sides
from twoclicks_worker.vision.objects.crops import local_contrast
from twoclicks_worker.vision.objects.decoding import LONGEST, Boxes, find_boxes
from twoclicks_worker.vision.objects.network import Detector
from twoclicks_worker.vision.objects.records import LEAST_SCORE, Found
from twoclicks_worker.vision.objects.scale import levels
from twoclicks_worker.vision.objects.sight import Sight

_DETECTOR, _MASKER = "detector.", "masker."


class ObjectInfo(BaseModel):
    """The JSON in an object model's file."""

    format: Literal[1] = 1
    task: Literal["instance", "detect", "parts"]
    method: str
    preset: str
    seed: int
    classes: dict[int, str] = Field(min_length=1, max_length=MAX_CLASSES)
    """Names by id, in the order of the indices 1 to n."""
    parents: dict[int, int] = {}
    """By the id of each class that is a part, that of the class that it is a part of."""
    encoder: str
    scale: Scale
    longest: float = Field(default=LONGEST, gt=0, allow_inf_nan=False)
    """Of the objects to look for, in cells at the working size."""
    threshold: float = Field(ge=0, le=1)
    """The score from which an object counts unless the caller says otherwise."""
    masking: MaskingInfo | None = None
    """None for the task detect."""

    @model_validator(mode="after")
    def _check_masking(self) -> Self:
        if (self.masking is None) != (self.task == "detect"):
            raise ValueError("A model has a mask head unless its task is detect.")
        return self

    @model_validator(mode="after")
    def _check_parents(self) -> Self:
        wholes = set(self.parents.values())
        if not wholes | self.parents.keys() <= self.classes.keys() or wholes & self.parents.keys():
            raise ValueError("Each part must be of a class of the model that is not itself a part.")
        return self


@dataclass
class ObjectModel:
    info: ObjectInfo
    detector: Detector
    masker: Masker | None = None

    @classmethod
    def build(cls, info: ObjectInfo, tensors: dict[str, Tensor], device: str) -> Self:
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("Some weights are not numbers.")
        shape = len(info.classes), TOKEN_WIDTHS[encoder_network(info.encoder)]
        detector = Detector(*shape)
        detector.load_state_dict(take_prefixed(_DETECTOR, tensors))
        masks = take_prefixed(_MASKER, tensors)
        masker = Masker.build(info.masking, *shape, masks, device) if info.masking else None
        return cls(info, detector.eval().to(device), masker)

    def to_bytes(self) -> bytes:
        tensors = prefixed(_DETECTOR, self.detector.state_dict())
        return encode_model(
            self.info, tensors | prefixed(_MASKER, self.masker.tensors if self.masker else {})
        )

    @property
    def networks(self) -> tuple[str, ...]:
        """Those that a prediction needs, the encoder first."""
        return encoder_network(self.info.encoder), *(self.masker.networks if self.masker else ())

    @property
    def taught(self) -> list[int]:
        """The ids of the classes of which it was shown an object."""
        return list(compress(self.info.classes, self.detector.taught.tolist()))

    def predict(
        self, encoders: Encoders, photo: Photo, *, least: float = LEAST_SCORE, keep: bool = True
    ) -> list[Found]:
        """The objects that score `least` or more, best first. `keep` caches what is computed."""
        sight = look(encoders, photo, self.info.scale, self.networks[0], keep=keep)
        if self.masker is None:
            return self._detect(encoders, photo, sight, least, keep)
        boxes = self._detect(encoders, photo, sight, self.masker.least_for(least), keep)
        found = self.masker.outline(encoders, photo, sight, boxes, least=least, keep=keep)
        if self.info.task == "parts":
            threshold = max(least, self.info.threshold)
            return group_parts(found, list(self.info.classes), self.info.parents, threshold, self.taught)
        return found

    def _detect(
        self, encoders: Encoders, photo: Photo, sight: Sight, least: float, keep: bool
    ) -> list[Found]:
        """`sight` is at the working size. Objects too long for that are found in smaller copies."""
        parts: list[Boxes] = []
        for level in levels(self.info.scale, photo.size, self.info.longest):
            seen = look(encoders, photo, level.scale, self.networks[0], keep=keep) if parts else sight
            found = find_boxes(self.detector, seen.tokens, local_contrast(seen))
            lengths = sides(found.boxes).amax(1)
            found = found[(found.scores >= least) & (lengths >= level.shortest) & (lengths <= level.longest)]
            parts.append(found.stretched(seen.tokens.shape[1::-1], photo.size))
        every = Boxes.join(parts)
        if len(parts) > 1:
            # Only long objects can be found twice, and suppression takes quadratic time.
            long = sides(every.boxes).amax(1) > LONGEST / 2 * max(photo.size) / max(sight.tokens.shape[:2])
            every = Boxes.join([every[~long], every[long].distinct()])
        return every[torch.argsort(every.scores, descending=True, stable=True)].to_found()
