"""Which routes leave an event, by their names, and in what words. A test checks that none is forgotten."""

import json
from collections.abc import Callable

from twoclicks_core.audit import Action
from twoclicks_core.tables import (
    Image,
    Job,
    LabelClass,
    Link,
    Membership,
    Model,
    Project,
    Promotion,
    Token,
    User,
    Webhook,
)
from twoclicks_server.audit.watching import Audited, Facts
from twoclicks_server.routes.bulk import Bulk
from twoclicks_server.routes.models import model_number
from twoclicks_server.webhook_addresses import host_of


def _starts(action: Action, words: Callable[[Facts], str]) -> Audited:
    return Audited(action, lambda it: f"Started {words(it)}, as job {it.new(Job).id}.", adds=Job)


def _model(it: Facts) -> str:
    return f"model {model_number(it.session, it.old(Model))}"


def _recipe(it: Facts) -> str:
    options = it.new(Job).options
    return ", ".join(options[name] for name in ("task", "method", "preset"))


def _export(it: Facts) -> str:
    options = it.new(Job).options
    return f"an export of {options['source'].replace('_', '-')} in the format {options['format']}"


def _role(it: Facts) -> str:
    user = it.old(User)
    return f"Gave {user.name} the role {it.session.get_one(Membership, (it.project_id, user.id)).role}."


def _part_of(it: Facts, row: LabelClass) -> str:
    return f"a part of {it.session.get_one(LabelClass, row.part_of_id).name}" if row.part_of_id else ""


def _new_class(it: Facts) -> str:
    row = it.new(LabelClass)
    return f"Added the class {row.name}{', ' * bool(row.part_of_id)}{_part_of(it, row)}."


def _class_change(it: Facts) -> str | None:
    old, new = it.old(LabelClass), it.new(LabelClass)
    changes = {
        f"Renamed the class {old.name} to {new.name}.": old.name != new.name,
        f"Gave the class {new.name} the colour {new.color}.": old.color != new.color,
        f"{'Archived' if new.archived else 'Brought back'} the class {new.name}.": old.archived
        != new.archived,
        f"Made the class {new.name} {_part_of(it, new) or 'a part of no other'}.": old.part_of_id
        != new.part_of_id,
    }
    return " ".join(text for text, happened in changes.items() if happened) or None


def _merge(it: Facts) -> str:
    row = it.new(LabelClass)
    return f"Merged the class {row.name} into {it.session.get_one(LabelClass, row.merged_into_id).name}."


def _bulk_change(it: Facts) -> str:
    body = Bulk.model_validate(json.loads(it.body))
    count = len(set(body.image_ids))
    chosen = f"{count:,} chosen {'image' if count == 1 else 'images'}"
    match body.action:
        case "tag":
            return f"Tagged {chosen} as {it.session.get_one(LabelClass, body.class_id).name}."
        case "untag":
            return f"Took the tag {it.session.get_one(LabelClass, body.class_id).name} off {chosen}."
        case "assign":
            name = "no one" if body.user_id is None else it.session.get_one(User, body.user_id).name
            return f"Assigned {chosen} to {name}."
        case "split":
            return f"Moved {chosen} to {f'the split {body.split}' if body.split else 'no split'}."
        case "done":
            return f"Marked {chosen} done."
        case "delete":
            return f"Deleted {chosen}."
        case "restore":
            return f"Restored {chosen}."


def _cancel(it: Facts) -> str | None:
    job = it.new(Job)
    is_news = job.state == "cancelled" and it.old(Job).state != "cancelled"
    return f"Cancelled job {job.id} ({job.kind.replace('_', ' ')})." if is_news else None


def _new_webhook(it: Facts) -> str:
    webhook = it.new(Webhook)
    project = it.session.get(Project, webhook.project_id or 0)
    return (
        f"Added webhook {webhook.id}, to {host_of(webhook.url)}, "
        f"for {f'the project {project.name}' if project else 'all projects'}."
    )


def _download(words: Callable[[Facts], str]) -> Audited:
    return Audited("download", lambda it: f"Downloaded {words(it)}.", writes=False, in_spells=True)


def _webhook(it: Facts) -> str:
    return f"webhook {it.old(Webhook).id}, to {host_of(it.old(Webhook).url)}"


AUDITED = {
    "create_token": Audited(
        "token", lambda it: f"Made the API token {it.new(Token).name} ({it.new(Token).scope}).", adds=Token
    ),
    "revoke_token": Audited("token", lambda it: f"Revoked the API token {it.old(Token).name}."),
    "create_reset_link": Audited("password", lambda it: f"Made a reset link for {it.old(User).name}."),
    "set_role": Audited("member", _role),
    "remove_member": Audited("member", lambda it: f"Removed {it.old(User).name} from the project."),
    "invite": Audited(
        "invitation",
        lambda it: f"Made invitation {it.new(Link).id}, for the role {it.new(Link).role}.",
        adds=Link,
    ),
    "revoke_invitation": Audited("invitation", lambda it: f"Revoked invitation {it.old(Link).id}."),
    "create_project": Audited(
        "project", lambda it: f"Made the project {it.new(Project).name}.", adds=Project
    ),
    "create_sample_project": Audited("project", lambda _: "Made a sample project.", adds=Project),
    "rename_project": Audited(
        "project", lambda it: f"Renamed the project {it.old(Project).name} to {it.new(Project).name}."
    ),
    "delete_project": Audited("project", lambda it: f"Deleted the project {it.old(Project).name}."),
    "restore_project": Audited("project", lambda it: f"Restored the project {it.old(Project).name}."),
    "create_class": Audited("class", _new_class, adds=LabelClass),
    "update_class": Audited("class", _class_change),
    "merge_class": Audited("class", _merge),
    "upload_images": Audited("images", lambda _: "Uploaded images.", adds=Image, in_spells=True),
    "delete_image": Audited("images", lambda it: f"Deleted the image {it.old(Image).name}."),
    "restore_image": Audited("images", lambda it: f"Restored the image {it.old(Image).name}."),
    "change_images": Audited("images", _bulk_change, reads_body=True),
    "mark_labelled_images_done": Audited("images", lambda _: "Marked all labelled images done."),
    "upload_boundaries": Audited("import", lambda _: "Uploaded boundaries.", in_spells=True),
    "run_import": _starts("import", lambda _: "an import"),
    "restore_archive": _starts("import", lambda _: "restoring the project from an archive"),
    "start_export": _starts("export", _export),
    "archive_project": _starts("export", lambda _: "an archive of the whole project"),
    "export_onnx": _starts("export", lambda it: f"an ONNX copy of {_model(it)}"),
    "download": _download(lambda it: f"the file of job {it.old(Job).id} ({it.old(Job).kind})"),
    "download_model": _download(_model),
    "export_pseudo_labels": _download(lambda _: "the pseudo-labels"),
    "get_original": _download(lambda _: "original images"),
    "start_training": _starts("job", lambda it: f"a training ({_recipe(it)})"),
    "start_pseudo_labels": _starts("job", lambda it: f"making pseudo-labels ({_recipe(it)})"),
    "predict_project": _starts("job", lambda it: f"predicting the project's images with {_model(it)}"),
    "predict_files": _starts("job", lambda it: f"predicting uploaded files with {_model(it)}"),
    "cancel_job": Audited("job", _cancel),
    "upload_model": _starts("model", lambda _: "adding an uploaded model"),
    "promote_model": Audited("model", lambda it: f"Promoted {_model(it)}.", adds=Promotion),
    "roll_back": Audited("model", lambda _: "Rolled back to the model that was promoted before."),
    "create_webhook": Audited("webhook", _new_webhook, adds=Webhook),
    "delete_webhook": Audited("webhook", lambda it: f"Deleted {_webhook(it)}."),
    "try_webhook": Audited("webhook", lambda it: f"Tested {_webhook(it)}."),
    "export_audit_trail": _download(lambda _: "the audit trail"),
    "export_project_audit_trail": _download(lambda _: "the project's audit trail"),
}
