"""A trained model: its file, and its predictions."""

import threading
from dataclasses import dataclass, field
from functools import partial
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
from twoclicks_worker.vision.finetuning import tuned_part
from twoclicks_worker.vision.geometry import Scale, Size, Window, resize_indices, tiles
from twoclicks_worker.vision.head import Head
from twoclicks_worker.vision.inference import describe_cells, label_pixels
from twoclicks_worker.vision.networks import TOKEN_WIDTHS, WEIGHTS, TorchNetwork
from twoclicks_worker.vision.snapping import snap

ENCODERS = {f"{WEIGHTS[name].repository}@{WEIGHTS[name].revision}": name for name in TOKEN_WIDTHS}
"""The network for each of the names that a model's file can give."""
_TUNED = "encoder."
_LOADING = threading.Lock()


def encoder_name(network: str) -> str:
    return next(name for name, known in ENCODERS.items() if known == network)


class ModelInfo(BaseModel):
    """The JSON that a model's safetensors file holds under the metadata key "twoclicks"."""

    format: Literal[1] = 1
    task: str
    method: str
    preset: str
    seed: int
    classes: dict[int, str]
    """Names by id, in the order of the indices 1 to n."""
    encoder: str = encoder_name("dinov2")
    scale: Scale
    snap: bool = False
    """Whether outlines are moved onto SAM's masks."""
    dense_crf: bool = False


@dataclass
class Model:
    info: ModelInfo
    head: Head
    tuned: dict[str, Tensor] = field(default_factory=dict)
    """The weights of the encoder's blocks that were trained, if any were."""
    _encoder: TorchNetwork | None = field(default=None, init=False)

    @classmethod
    def load(cls, path: Path, device: str) -> Self:
        try:
            with safe_open(path, "pt") as file:
                info = ModelInfo.model_validate_json((file.metadata() or {}).get("twoclicks", ""))
                if info.encoder not in ENCODERS:
                    raise InputError(f"{path} needs the encoder {info.encoder}. Upgrade twoclicks.")
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            tuned = {n.removeprefix(_TUNED): tensors.pop(n) for n in list(tensors) if n.startswith(_TUNED)}
            head = Head(len(info.classes) + 1, TOKEN_WIDTHS[ENCODERS[info.encoder]])
            head.load_state_dict(tensors)
        except InputError:
            raise
        except (OSError, SafetensorError, ValueError, RuntimeError) as error:
            cause = "does not exist" if not path.exists() else "is not a model that this version can read"
            raise InputError(f"{path} {cause}. Give a file that `twoclicks train` wrote.") from error
        return cls(info, head.to(device), tuned)

    def to_bytes(self) -> bytes:
        tensors = self.head.state_dict() | {_TUNED + name: value for name, value in self.tuned.items()}
        return safetensors.torch.save(tensors, {"twoclicks": self.info.model_dump_json()})

    @property
    def networks(self) -> tuple[str, ...]:
        """Those that a prediction needs, the encoder first."""
        return ENCODERS[self.info.encoder], *(("sam-encoder", "sam-decoder") if self.info.snap else ())

    def tokens(
        self, encoders: Encoders, photo: Photo, *, keep: bool = True
    ) -> tuple[list[np.ndarray], list[Window]]:
        """(cells, width) for each of the photo's tiles at the working size, and where those lie."""
        working = self.info.scale.working_size(photo.size)
        windows = tiles(working)
        if not self.tuned:
            return list(encoders.tokens(photo, working, windows, self.networks[0], keep=keep)), windows
        with _LOADING:
            if self._encoder is None:
                encoder = encoders.networks.trainable(self.networks[0])
                tuned_part(encoder.module).load_state_dict(self.tuned)
                self._encoder = encoder
        pixels = photo.pixels(working)
        return [self._encoder(pixels[y0:y1, x0:x1])[0] for x0, y0, x1, y1 in windows], windows

    def cells(self, encoders: Encoders, photo: Photo, *, keep: bool = True) -> tuple[Tensor, Tensor]:
        """Class scores and context for each token of the photo, as `describe_cells` gives them."""
        return describe_cells(self.head, *self.tokens(encoders, photo, keep=keep))

    def predict(
        self, encoders: Encoders, photo: Photo, *, size: Size | None = None, keep: bool = True
    ) -> NDArray[np.uint16]:
        """Class indices (height, width), at `size` or the photo's own. `keep` caches what is computed."""
        return self.label(encoders, photo, self.cells(encoders, photo, keep=keep), size=size, keep=keep)

    def label(
        self,
        encoders: Encoders,
        photo: Photo,
        cells: tuple[Tensor, Tensor],
        *,
        size: Size | None = None,
        keep: bool = True,
    ) -> NDArray[np.uint16]:
        """The second half of `predict`."""
        size = size or photo.size
        # SAM is prompted in the photo's own pixels.
        full = photo.size if self.info.snap else size
        pixels = photo.pixels(self.info.scale.working_size(photo.size))
        indices = label_pixels(
            self.head, cells, pixels, full, lambda: photo.pixels(full), self.info.dense_crf
        )
        if not self.info.snap:
            return indices
        return resize_indices(snap(indices, partial(encoders.decoded_masks, photo, keep=keep)), size)
