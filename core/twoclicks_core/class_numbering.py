"""The order of a project's classes in all that is exported."""

from sqlalchemy.orm import Session

from twoclicks_core.label_store import project_classes


def exported_classes(session: Session, project_id: int) -> dict[int, str]:
    """Names by id. Unused and archived classes keep their places, so that the others keep their numbers."""
    return {row.id: row.name for row in project_classes(session, project_id) if not row.merged_into_id}


def exported_parents(session: Session, project_id: int) -> dict[int, int]:
    """From each part's id to its object's, archived or not."""
    return {row.id: row.part_of_id for row in project_classes(session, project_id) if row.part_of_id}
