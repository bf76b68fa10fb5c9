"""Trains the encoder's last blocks along with the classifier, and resumes where it was stopped."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from twoclicks_core.blobs import atomic_write
from twoclicks_worker.vision.evidence import Evidence
from twoclicks_worker.vision.fitting import dropout
from twoclicks_worker.vision.head import TokenClassifier
from twoclicks_worker.vision.losses import evidence_loss
from twoclicks_worker.vision.samples import Tile, TokenSamples

TUNED_BLOCKS = 4
EPOCHS = 12
MAX_STEPS = 3000
BATCH = 4
ENCODER_RATE, CLASSIFIER_RATE = 2e-5, 2e-4
SAVE_SECONDS = 60


def tuned_part(encoder: nn.Module) -> nn.ModuleList:
    """The blocks of a `Dinov2` that fine-tuning changes."""
    return nn.ModuleList(list(encoder.get_submodule("model.encoder.layer").children())[-TUNED_BLOCKS:])


class FineTuning:
    """Iterating gives the loss of each step. Those that the checkpoint holds come at once.

    The tiles need pixels. A checkpoint from other tiles, or another seed, is ignored.
    """

    def __init__(
        self,
        encoder: nn.Module,
        classifier: TokenClassifier,
        tiles: Sequence[Tile],
        seed: int,
        checkpoint: Path | None,
    ) -> None:
        self.steps = min(-(-EPOCHS * len(tiles) // BATCH), MAX_STEPS)
        self._encoder, self._classifier, self._tiles, self._seed = encoder, classifier, tiles, seed
        self._checkpoint = checkpoint
        encoder.requires_grad_(False)
        self._trained = nn.ModuleList([tuned_part(encoder).requires_grad_(), classifier])
        groups = [{"params": part.parameters()} for part in self._trained]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
        digest = hashlib.sha256(repr((seed, self.steps, classifier.output.out_features)).encode())
        for tile in tiles:
            for array in tile.pixels, tile.evidence.states, tile.evidence.allowed:
                digest.update(np.asarray(array).tobytes())
        self._fingerprint = digest.hexdigest()

    def __iter__(self) -> Iterator[float]:
        losses = self._resume()
        yield from losses
        saved_at = time.monotonic()
        for step in range(len(losses), self.steps):
            losses.append(self._step(step))
            if time.monotonic() - saved_at >= SAVE_SECONDS:
                self._save(losses)
                saved_at = time.monotonic()
            yield losses[-1]

    def _step(self, step: int) -> float:
        # Seeded by the step, so that a resumed run draws what an unbroken one would.
        random = np.random.default_rng([self._seed, step])
        share = min((step + 1) / (0.05 * self.steps), 1) * (1 - step / self.steps)
        for group, rate in zip(self._optimiser.param_groups, (ENCODER_RATE, CLASSIFIER_RATE), strict=True):
            group["lr"] = rate * share
        self._optimiser.zero_grad()
        total = 0.0
        for number in random.integers(len(self._tiles), size=BATCH).tolist():
            loss = self._loss(self._tiles[number], random) / BATCH
            loss.backward()
            total += loss.item()
        nn.utils.clip_grad_norm_(self._trained.parameters(), 1)
        self._optimiser.step()
        return total

    def _loss(self, tile: Tile, random: np.random.Generator) -> Tensor:
        assert tile.pixels is not None
        device = self._classifier.mean.device
        across = random.choice([1, -1])
        pixels = (tile.pixels[:, ::across] * random.uniform(0.75, 1.25)).clip(0, 255).astype(np.uint8)
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            tokens = self._encoder(torch.from_numpy(pixels).to(device))[0]
        # The cells' numbers stand in for their tokens, to learn which ones the evidence speaks of.
        evidence = Evidence(tile.evidence.states[:, ::across], tile.evidence.allowed)
        cells = TokenSamples.draw(Tile(np.arange(len(tokens)), evidence), len(tokens), random)  # type: ignore[arg-type]
        kept = dropout(1, tokens.shape[1], random).to(device)
        logits = self._classifier(self._classifier.standardise(tokens[torch.from_numpy(cells.tokens)]) * kept)
        known, partial, allowed = (
            torch.from_numpy(a).to(device).float() for a in (cells.known, cells.partial, cells.allowed)
        )
        return evidence_loss(logits, known, partial, allowed)

    def _save(self, losses: list[float]) -> None:
        if self._checkpoint is None:
            return
        tensors = {"losses": torch.tensor(losses, dtype=torch.float64), **self._trained.state_dict()}
        for number, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": value for name, value in state.items()}
        with atomic_write(self._checkpoint) as file:
            file.write(safetensors.torch.save(tensors, {"fingerprint": self._fingerprint}))

    def _resume(self) -> list[float]:
        tensors = {}
        if self._checkpoint is not None:
            with suppress(FileNotFoundError, SafetensorError), safe_open(self._checkpoint, "pt") as file:
                if (file.metadata() or {}).get("fingerprint") == self._fingerprint:
                    tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if not tensors:
            return []
        optimiser = self._optimiser.state_dict()
        for key in [key for key in tensors if key.startswith("optimiser/")]:
            _, number, name = key.split("/")
            optimiser["state"].setdefault(int(number), {})[name] = tensors.pop(key)
        self._optimiser.load_state_dict(optimiser)
        losses: list[float] = tensors.pop("losses").tolist()
        self._trained.load_state_dict(tensors)
        return losses
