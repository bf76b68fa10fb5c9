"""What the workers do, by name. Each module is imported at first use, as most jobs need no torch."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from twoclicks_worker.context import Context


def _later(module: str, function: str) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        return getattr(import_module(f"twoclicks_worker.projects.{module}"), function)(*arguments, **options)

    return call


INTERACTIVE = {name: _later("answers", name) for name in ("prompt_masks", "warm", "predict", "marks", "live")}
JOBS = {
    "training": _later("training_job", "run_training"),
    "pseudo_labels": _later("pseudo_label_job", "run_pseudo_labels"),
    "preview": _later("import_job", "run_preview"),
    "import": _later("import_job", "run_import"),
    "export": _later("export_job", "run_export"),
    "predictions": _later("prediction_job", "run_predictions"),
    "archive": _later("archive_job", "run_archive"),
    "restore": _later("archive_job", "run_restore"),
    "model_upload": _later("model_jobs", "run_model_upload"),
    "onnx": _later("model_jobs", "run_onnx"),
}
SHARED = {
    "prepare_predicting": _later("prediction_job", "prepare_predicting"),
    "prepare_labelling": _later("pseudo_label_job", "prepare_labelling"),
}
background_step = _later("background", "background_step")


def warm_up(context: Context) -> None:
    import_module("twoclicks_worker.projects.answers")
    _later("toolkit", "warm_up")(context)
