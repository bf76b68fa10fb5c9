/** The server admin's list of everyone who has an account. */

import { api } from "../lib/api.js";
import { ask, openDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { badge, button, card, copyable, person, table } from "../lib/widgets.js";

/** @import { User } from "../lib/types.js" */
/** @typedef {User & {has_password: boolean, has_sso: boolean, shut_out: boolean}} Account */

/**
 * @param {Account[]} accounts
 * @param {User} user
 * @param {() => Promise<void>} reload
 */
export function accountsCard(accounts, user, reload) {
  const rows = accounts.map((one) => [
    person(one.name),
    one.shut_out ? badge("Shut out", "danger") : one.is_admin ? "Server admin" : "By project",
    [one.has_password && "Password", one.has_sso && "Single sign-on"].filter(Boolean).join(", ") || "–",
    one.id !== user.id && h("span", { class: "row" }, actions(one, reload)),
  ]);
  return card("Accounts", null, table(["Name", "Access", "Signs in with", ""], rows));
}

/**
 * @param {Account} account
 * @param {() => Promise<void>} reload
 */
function actions(account, reload) {
  const { id, name } = account;
  /** @type {(label: string, described: string, act: () => unknown) => HTMLElement} */
  const action = (label, described, act) =>
    button(label, act, { kind: "ghost small", "aria-label": described });
  /** @param {boolean} shutOut */
  const set = (shutOut) => api("PATCH", `/api/users/${id}`, { shut_out: shutOut }).then(reload);
  if (account.shut_out) return action("Let in again", `Let in again: ${name}`, () => set(false));

  const text =
    "Their sign-ins and tokens end at once, and they leave every project. Their labels keep their name.";
  const shutOut = () =>
    ask(`Shut out ${name}?`, h("p", {}, text), { action: "Shut out", danger: true, submit: () => set(true) });
  return [
    action("Reset password", `Reset password of ${name}`, () => showResetLink(account)),
    action("Shut out", `Shut out ${name}`, shutOut),
  ];
}

/** @param {User} user */
async function showResetLink({ id, name }) {
  const { url } = await api("POST", `/api/users/${id}/reset-link`);
  const text = `Send this link to ${name}. It works once, and lets whoever has it choose how the account signs in.`;
  openDialog("Password reset link", [h("p", { class: "muted" }, text), copyable(url, "link")]);
}
