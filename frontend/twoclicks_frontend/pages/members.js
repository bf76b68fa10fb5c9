import { api } from "../lib/api.js";
import { ask, field, openDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { capitalised, count, moment } from "../lib/format.js";
import { may, ROLES } from "../lib/project.js";
import { toast } from "../lib/toast.js";
import { button, card, copyable, pageHeader, person, select, table } from "../lib/widgets.js";

/** @import { Props } from "../lib/dom.js" */
/** @import { Invitation, Member } from "../lib/types.js" */
/** @import { ProjectVisit } from "../router.js" */

/** @param {ProjectVisit} visit */
export async function membersPage(visit) {
  const { project, reload } = visit;
  const manages = may(project, "manage");
  /** @type {[Member[], Invitation[]]} */
  const [members, invitations] = await Promise.all([
    api("GET", `/api/projects/${project.id}/members`),
    manages ? api("GET", `/api/projects/${project.id}/invitations`) : [],
  ]);
  const invitationRows = invitations.map(({ id, role, expires_at: expiresAt }) => [
    capitalised(role),
    moment(expiresAt),
    button("Revoke", () => api("DELETE", `/api/invitations/${id}`).then(reload), { kind: "ghost small" }),
  ]);
  const inviteButton = button("Invite someone", () => invite(visit), { kind: "primary", icon: "link" });
  return h(
    "div",
    { class: "screen narrow" },
    pageHeader("Members", "Who works in this project, and what each may do.", manages && inviteButton),
    card(
      count(members.length, "member"),
      null,
      table(
        ["Name", "Role", ""],
        members.map((one) => memberRow(visit, one)),
      ),
    ),
    invitations.length > 0 && card("Open invitations", null, table(["Role", "Expires", ""], invitationRows)),
    card("Roles", null, roleList()),
  );
}

/**
 * @param {ProjectVisit} visit
 * @param {Member} member
 */
function memberRow({ project, user, reload }, { user_id: id, name, role }) {
  if (!may(project, "manage") || id === user.id) return [person(name), capitalised(role), null];
  const path = `/api/projects/${project.id}/members/${id}`;
  /** @param {string} chosen */
  const change = (chosen) =>
    api("PUT", path, { role: chosen })
      .then(() => toast(`${name} is now ${chosen}.`))
      .finally(reload);
  const remove = () =>
    ask(`Remove ${name}?`, h("p", {}, "They can no longer open this project. Their labels stay."), {
      action: "Remove",
      danger: true,
      submit: () => api("DELETE", path).then(reload),
    });
  return [
    person(name),
    roleSelect({ value: role, change, "aria-label": `Role of ${name}` }),
    button("Remove", remove, { kind: "ghost small", "aria-label": `Remove ${name}` }),
  ];
}

/** @param {ProjectVisit} visit */
function invite({ project, reload }) {
  return ask("Invite someone", [field("Role", roleSelect({ name: "role" })), roleList()], {
    action: "Create link",
    async submit(values) {
      const { url, expires_at: expiresAt } = await api(
        "POST",
        `/api/projects/${project.id}/invitations`,
        values,
      );
      await reload();
      const text = `Send this link to one person. It works once, until ${moment(expiresAt)}, and is not shown again.`;
      openDialog("Invitation link", [h("p", { class: "muted" }, text), copyable(url, "link")]);
    },
  });
}

/** @param {Props} props */
const roleSelect = (props) =>
  select(
    Object.keys(ROLES).map((role) => [role, capitalised(role)]),
    props,
  );

const roleList = () =>
  h(
    "dl",
    { class: "terms" },
    Object.entries(ROLES).map(([role, text]) => [h("dt", {}, capitalised(role)), h("dd", {}, text)]),
  );
