"""A trained model: its file, and its predictions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import safetensors.torch
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from torch import Tensor

from twoclicks_core.errors import InputError
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.geometry import Scale, Size, tiles
from twoclicks_worker.vision.head import Head
from twoclicks_worker.vision.inference import describe_cells, label_pixels
from twoclicks_worker.vision.weights import DINOV2

ENCODER = f"{DINOV2.repository}@{DINOV2.revision}"


class ModelInfo(BaseModel):
    """The JSON that a model's safetensors file holds under the metadata key "twoclicks"."""

    format: Literal[1] = 1
    task: str
    method: str
    preset: str
    seed: int
    classes: dict[int, str]
    """Names by id, in the order of the indices 1 to n."""
    encoder: str = ENCODER
    scale: Scale


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    head: Head

    @classmethod
    def load(cls, path: Path, device: str) -> Self:
        try:
            with safe_open(path, "pt") as file:
                info = ModelInfo.model_validate_json((file.metadata() or {}).get("twoclicks", ""))
                head = Head(len(info.classes) + 1, 384)
                head.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except (OSError, SafetensorError, ValueError, RuntimeError) as error:
            cause = "does not exist" if not path.exists() else "is not a model that this version can read"
            raise InputError(f"{path} {cause}. Give a file that `twoclicks train` wrote.") from error
        if info.encoder != ENCODER:
            raise InputError(f"{path} needs the encoder {info.encoder}. Upgrade twoclicks.")
        return cls(info, head.to(device))

    def to_bytes(self) -> bytes:
        return safetensors.torch.save(self.head.state_dict(), {"twoclicks": self.info.model_dump_json()})

    def cells(self, encoders: Encoders, photo: Photo, *, keep: bool = True) -> tuple[Tensor, Tensor]:
        """Class scores and context for each token of the photo, as `describe_cells` gives them."""
        working = self.info.scale.working_size(photo.size)
        windows = tiles(working)
        return describe_cells(self.head, encoders.tokens(photo, working, windows, keep=keep), windows)

    def predict(
        self, encoders: Encoders, photo: Photo, *, size: Size | None = None, keep: bool = True
    ) -> NDArray[np.uint16]:
        """Class indices (height, width), at `size` or the photo's own. `keep` caches its features."""
        size = size or photo.size
        cells = self.cells(encoders, photo, keep=keep)
        pixels = photo.pixels(self.info.scale.working_size(photo.size))
        return label_pixels(self.head, cells, pixels, size, lambda: photo.pixels(size))
