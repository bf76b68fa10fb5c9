"""Changes to an image's labels that are made from outside the editor."""

from collections.abc import Callable

from sqlalchemy.orm import Session

from twoclicks_core.label_store import check_labels, class_states, current_labels, save_labels
from twoclicks_core.labels import Labels
from twoclicks_core.tables import Image


def edit_labels(
    session: Session, image: Image, edit: Callable[[Labels], bool], user_id: int, *, ends_return: bool = False
) -> bool:
    """Saves a revision where `edit` says that it changed the labels, or where a return is ended.

    The image stays its labeller's. The caller holds its row for update.
    """
    labels, labeller_id = current_labels(session, image), image.labelled_by_id
    returned = image.state == "returned"
    if not (edit(labels) or (returned and ends_return)):
        return False
    check_labels(labels, image, class_states(session.connection(), image.project_id))
    save_labels(session, image, labels, user_id=user_id)
    if returned and not ends_return:
        image.state = "returned"
    if image.labelled and labeller_id:
        image.labelled_by_id = labeller_id
    return True
