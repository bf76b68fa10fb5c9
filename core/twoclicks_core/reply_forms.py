"""The forms that a prediction can take, for the routes, the jobs and the command line."""

from typing import Literal

from twoclicks_core.errors import InputError

Form = Literal["png", "overlay", "json", "polygons", "svg"]
BatchFormat = Literal[Form, "coco"]
"""For many images. coco is one results.json with the objects of them all."""

FORMS: dict[Form, str] = {
    "png": ".png",
    "overlay": ".overlay.jpg",
    "json": ".json",
    "polygons": ".polygons.json",
    "svg": ".svg",
}
"""With the ending of each one's files. An overlay's is its own, so that it cannot replace a photo."""


def batch_format(task: str, form: BatchFormat | None, threshold: float | None) -> BatchFormat:
    """`form`, or else the task's default. Raises as `check_form` does."""
    form = form or ("coco" if _finds_objects(task) else "png")
    check_form(task, form, threshold)
    return form


def check_form(task: str, form: BatchFormat, threshold: float | None) -> None:
    """Raises InputError for what a model of this task cannot give."""
    if _finds_objects(task):
        if form == "svg":
            raise InputError("The format svg is for boundaries. For objects, choose json or overlay.")
        if task == "detect" and form in ("png", "polygons"):
            raise InputError(
                f"The format {form} needs masks, and the task detect gives only boxes. "
                "Choose json or overlay, or train the task instance."
            )
    elif form == "coco":
        raise InputError(
            f"The format coco lists objects, which the task {task} does not give. "
            "Choose another, or use a model of the task instance, detect or parts."
        )
    elif task != "semantic":
        if form == "polygons":
            raise InputError("Boundaries are lines, not polygons. The formats json and svg give polylines.")
    elif form == "svg" or threshold is not None:
        what = "The format svg is for boundaries" if form == "svg" else "A threshold is for lines and objects"
        raise InputError(f"{what}, and the model is semantic. Leave it out, or use a model of another task.")
    if threshold is not None and not 0 < threshold <= 1:
        what = "score" if _finds_objects(task) else "strength"
        raise InputError(f"The threshold {threshold:g} is no {what}. Give a number above 0, up to 1.")


def _finds_objects(task: str) -> bool:
    # The command line's help reads this module, and should not wait for numpy and pydantic.
    from twoclicks_core.recipes import OBJECT_TASKS

    return task in OBJECT_TASKS
