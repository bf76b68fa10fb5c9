"""Pretrained weights: where they come from, and fetching them on first use."""

from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from twoclicks_core.errors import UnavailableError
from twoclicks_worker.vision.progress import Progress

FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class Weights:
    title: str
    repository: str
    revision: str

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]

    def fetch(self, root: Path, progress: Progress) -> Path:
        """The folder under `root` with these weights, downloading what it lacks."""
        folder = root / self.name
        for file in FILES:
            if not (folder / file).is_file():
                self._download(file, folder, progress)
        return folder

    def _download(self, file: str, folder: Path, progress: Progress) -> None:
        from huggingface_hub import constants, hf_hub_download
        from huggingface_hub.utils.logging import set_verbosity_error
        from tqdm import tqdm

        phase = f"Downloading {self.title}"

        class Bar(tqdm):  # type: ignore[type-arg]
            def __init__(self, **options: Any) -> None:
                super().__init__(
                    total=options.get("total"), initial=options.get("initial", 0), file=StringIO()
                )

            def display(self, *_: Any, **__: Any) -> None:
                progress.report(phase, self.n, self.total or self.n + 1)

        set_verbosity_error()
        # The library's connections overflow on a timeout of over 24 days, which some set to mean "never".
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
        progress.report(phase, 0, 1)
        try:
            hf_hub_download(self.repository, file, revision=self.revision, local_dir=folder, tqdm_class=Bar)
        except Exception as error:
            raise UnavailableError(
                f"{self.title} could not be downloaded ({str(error.__cause__ or error).splitlines()[0]}). "
                f"Check the connection, or put {' and '.join(FILES)} from "
                f"https://huggingface.co/{self.repository} in {folder}. TWOCLICKS_WEIGHTS moves that folder."
            ) from error


DINOV2 = Weights("DINOv2", "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
DINOV2_BASE = Weights(
    "DINOv2 base", "facebook/dinov2-with-registers-base", "a1d738ccfa7ae170945f210395d99dde8adb1805"
)
SAM = Weights("SAM 2.1", "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
