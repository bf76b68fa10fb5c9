"""What can be said of a model's file without loading it."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open

from twoclicks_core.errors import InputError
from twoclicks_core.names import MAX_CLASSES

FORMAT = 1
NOT_A_MODEL = (
    "The file is not a model, or is damaged. "
    "Give one that was downloaded from twoclicks, or that `twoclicks train` wrote."
)
NO_ONNX = (
    "Only a model of the task semantic can be exported as ONNX. "
    "To use a model of boundaries or objects elsewhere, download it and run `twoclicks predict`."
)


class _Versioned(BaseModel):
    format: int


class _Classes(BaseModel):
    classes: dict[int, str] = {}


class ModelHeader(_Classes):
    """A boundary model keeps its classes under `semantic`."""

    task: str = ""
    parents: dict[int, int] = {}
    semantic: _Classes | None = None
    threshold: float = Field(default=0, ge=0, le=1)

    @property
    def names(self) -> list[str]:
        return list((self.semantic or self).classes.values())


def check_model_file(path: Path) -> ModelHeader:
    """Raises InputError unless it starts as a model of this version does."""
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get("twoclicks", "")
        if _Versioned.model_validate_json(text).format > FORMAT:
            raise InputError("The model is from a newer version of twoclicks. Upgrade this server.")
        header = ModelHeader.model_validate_json(text)
    except SafetensorError, ValidationError:
        raise InputError(NOT_A_MODEL) from None
    if len(header.names) > MAX_CLASSES:
        raise InputError(f"The model has more than the {MAX_CLASSES} classes that a project can hold.")
    return header
