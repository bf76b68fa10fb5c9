"""Runs the frozen networks: ONNX Runtime on a CPU, torch with half precision on a GPU."""

import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime
from filelock import FileLock, Timeout

from twoclicks_core.errors import UnavailableError
from twoclicks_core.settings import Settings
from twoclicks_worker.vision.progress import Progress
from twoclicks_worker.vision.threads import thread_limit
from twoclicks_worker.vision.weights import DINOV2, DINOV2_BASE, SAM

Network = Callable[..., list[np.ndarray]]

WEIGHTS = {"sam-encoder": SAM, "sam-decoder": SAM, "dinov2": DINOV2, "dinov2-base": DINOV2_BASE}
EVERYDAY = ("sam-encoder", "sam-decoder", "dinov2")
"""What the editor and the default preset need."""
TOKEN_WIDTHS = {"dinov2": 384, "dinov2-base": 768}
EXPORT_VERSION = 2
"""Raised whenever a module in `pretrained`, or its ONNX copy, computes something else."""


def onnx_path(folder: Path, name: str, precision: str) -> Path:
    return folder / f"{name}-v{EXPORT_VERSION}-{precision}.onnx"


class OnnxNetwork:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_limit() or 0
        # Idle threads that spin would starve the other processes.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # It doubles the memory, and saves no time.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._names = [argument.name for argument in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return list(self._session.run(None, dict(zip(self._names, inputs, strict=True))))


class TorchNetwork:
    def __init__(self, name: str, folder: Path, device: str, *, half: bool = True) -> None:
        from twoclicks_worker.vision.pretrained import MODULES

        self.module = MODULES[name](folder).eval().to(device)
        self._device, self._half = device, half

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        import torch

        with torch.inference_mode(), torch.autocast(self._device, torch.float16, enabled=self._half):
            outputs = self.module(*(torch.tensor(array, device=self._device) for array in inputs))
        return [output.float().cpu().numpy() for output in outputs]


class Networks:
    """Downloads, converts and loads each network when it is first needed. Safe to share between threads."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings = settings
        self._progress = progress
        self._loaded: dict[str, Network] = {}
        self._precisions: dict[str, str] = {}
        self._lock = threading.Lock()

    @cached_property
    def device(self) -> str:
        wanted = self._settings.device
        # Importing torch takes seconds, so a machine with no NVIDIA driver is spared the question.
        if wanted == "cpu" or (wanted == "auto" and not shutil.which("nvidia-smi")):
            return "cpu"
        import torch

        if wanted == "cuda" and not torch.cuda.is_available():
            raise UnavailableError(
                "TWOCLICKS_DEVICE is cuda, but torch finds no GPU. Unset it to use the CPU."
            )
        return "cuda" if torch.cuda.is_available() else "cpu"

    def identity(self, name: str) -> str:
        """Everything about the network that its outputs depend on, for cache keys."""
        return f"{name} {WEIGHTS[name].revision} v{EXPORT_VERSION} {self.precision(name)}"

    def is_installed(self, name: str) -> bool:
        return name in self._precisions or self._find_precision(name) is not None

    def precision(self, name: str) -> str:
        if name not in self._precisions:
            self._precisions[name] = self._find_precision(name) or self._install(name)
        return self._precisions[name]

    def __getitem__(self, name: str) -> Network:
        if name not in self._loaded:
            with self._lock:
                self._loaded[name] = self._loaded.get(name) or self._load(name)
        return self._loaded[name]

    def trainable(self, name: str) -> TorchNetwork:
        """A copy of the network in torch, for the caller alone."""
        self.precision(name)
        return TorchNetwork(name, self._folder(name), self.device, half=self.device != "cpu")

    def unload(self) -> None:
        """Give the memory back until the next use."""
        with self._lock:
            self._loaded = {}

    def _folder(self, name: str) -> Path:
        return self._settings.weights / WEIGHTS[name].name

    def _load(self, name: str) -> Network:
        precision = self.precision(name)
        if self.device == "cpu":
            return OnnxNetwork(onnx_path(self._folder(name), name, precision))
        return TorchNetwork(name, self._folder(name), self.device)

    def _find_precision(self, name: str) -> str | None:
        folder = self._folder(name)
        if self.device != "cpu":
            return "float16" if (folder / "model.safetensors").is_file() else None
        return next((p for p in ("int8", "float32") if onnx_path(folder, name, p).is_file()), None)

    def _install(self, name: str) -> str:
        weights = WEIGHTS[name]
        try:
            self._folder(name).mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._folder(name) / ".lock")
            while True:
                try:
                    with lock.acquire(timeout=1):
                        weights.fetch(self._settings.weights, self._progress)
                        return self._find_precision(name) or self._export(name)
                except Timeout:
                    self._progress.report(f"Waiting for {weights.title}", 0, 1)
        except OSError as error:
            raise UnavailableError(
                f"The weights folder cannot be written ({error}). Point TWOCLICKS_WEIGHTS at one that can."
            ) from error

    def _export(self, name: str) -> str:
        title, folder = WEIGHTS[name].title, self._folder(name)
        phase = f"Tuning {title} for this machine"
        self._progress.report(phase, 0, 1)
        command = [sys.executable, "-P", "-m", "twoclicks_worker.vision.export", str(folder), name]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        precision = self._find_precision(name)
        if precision is None:
            cause = (result.stderr.strip() or f"exit status {result.returncode}").splitlines()[-1]
            raise UnavailableError(
                f"{title} could not be loaded ({cause}). Delete {folder} to fetch it again."
            )
        self._progress.report(phase, 1, 1)
        return precision
