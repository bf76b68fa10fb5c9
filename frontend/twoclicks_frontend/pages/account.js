import { api } from "../lib/api.js";
import { ask, field, openDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { toast } from "../lib/toast.js";
import { badge, button, card, copyable, pageHeader, select, table } from "../lib/widgets.js";
import { newPasswordField } from "./sign-in.js";
import { sso } from "./sso.js";

/** @import { Account } from "./accounts-card.js" */

const SCOPES = { predict: "Prediction only", full: "Full access" };

/** @param {import("../router.js").Visit} visit */
export async function accountPage({ user, reload }) {
  /** @type {[import("../lib/types.js").Token[], Account]} */
  const [tokens, account] = await Promise.all([api("GET", "/api/tokens"), api("GET", "/api/me")]);
  const rows = tokens.map(({ id, name, scope, last_used_at: lastUsed }) => {
    const revoke = () =>
      ask(`Revoke ${name}?`, h("p", {}, "Programs that use this token stop working at once."), {
        action: "Revoke",
        danger: true,
        submit: () => api("DELETE", `/api/tokens/${id}`).then(reload),
      });
    return [
      name,
      badge(SCOPES[scope], scope === "full" ? "warning" : ""),
      lastUsed ? moment(lastUsed) : "Never",
      button("Revoke", revoke, { kind: "ghost small", "aria-label": `Revoke ${name}` }),
    ];
  });
  return h(
    "div",
    { class: "screen narrow" },
    pageHeader("Account", `Signed in as ${user.name}.`),
    card(
      "API tokens",
      button("New token", () => createToken(reload), { icon: "key" }),
      h(
        "p",
        { class: "muted" },
        "A token lets a program act for you. For anything that you deploy, make one that only predicts.",
      ),
      tokens.length > 0 && table(["Name", "Access", "Last used", ""], rows),
    ),
    card(
      "Password",
      account.has_password && button("Change password", changePassword),
      h(
        "p",
        { class: "muted" },
        account.has_password
          ? "Changing it signs you out everywhere else."
          : "You have none. To have one, ask the server's admin for a reset link.",
      ),
    ),
    sso.offered && ssoCard(account, reload),
  );
}

/**
 * @param {Account} account
 * @param {() => Promise<void>} reload
 */
function ssoCard({ has_sso: isConnected, has_password: hasPassword }, reload) {
  const connect = () =>
    ask("Connect single sign-on", currentPasswordField(), {
      action: "Go to the provider",
      submit: async (values) => location.assign((await api("POST", "/api/me/sso", values)).url),
    });
  const disconnect = () =>
    ask("Disconnect single sign-on?", h("p", {}, "You then sign in with your password alone."), {
      action: "Disconnect",
      danger: true,
      submit: () => api("DELETE", "/api/me/sso").then(reload),
    });
  const text = isConnected
    ? "You can sign in through your organisation's provider."
    : "Connect your account to sign in through your organisation's provider.";
  return card(
    "Single sign-on",
    hasPassword && (isConnected ? button("Disconnect", disconnect) : button("Connect", connect)),
    h("p", { class: "muted" }, text),
  );
}

/** @param {() => unknown} [created] */
export function createToken(created) {
  const fields = [
    field(
      "Name",
      h("input", { name: "name", required: true, autocomplete: "off" }),
      "What will use it, so that you know which to revoke.",
    ),
    field("Access", select(Object.entries(SCOPES), { name: "scope" })),
  ];
  return ask("New token", fields, {
    action: "Create token",
    async submit(values) {
      const { token } = await api("POST", "/api/tokens", values);
      await created?.();
      openDialog("Your new token", [
        h("p", { class: "muted" }, "Copy it now. It is not shown again."),
        copyable(token, "token"),
      ]);
    },
  });
}

const currentPasswordField = () =>
  field(
    "Current password",
    h("input", { name: "current", type: "password", autocomplete: "current-password", required: true }),
  );

function changePassword() {
  return ask("Change password", [currentPasswordField(), newPasswordField("new", "New password")], {
    action: "Change password",
    submit: (values) =>
      api("POST", "/api/me/password", values).then(() => toast("Your password is changed.")),
  });
}
