"""Settings, read from `TWOCLICKS_*` environment variables."""

from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path, user_data_path
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TWOCLICKS_", env_ignore_empty=True)

    data: Path = user_data_path("twoclicks", appauthor=False)
    """The service's database, images and models."""
    cache: Path = user_cache_path("twoclicks", appauthor=False) / "cache"
    """Features and box masks of the commands that need no server. Safe to delete."""
    weights: Path = user_cache_path("twoclicks", appauthor=False) / "weights"
    """Pretrained weights and their ONNX copies."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
