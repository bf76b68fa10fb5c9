/** Signing in, and the one-time links that make the admin, invite a person or reset a password. */

import { api } from "../lib/api.js";
import { field, form, openDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { messageOf } from "../lib/toast.js";
import { watch } from "../lib/watch.js";
import { button, linkButton, logo, notice } from "../lib/widgets.js";
import { sso, startSso, takeSsoFailure } from "./sso.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { User } from "../lib/types.js" */

const SHORTEST_PASSWORD = 8;

/** @param {boolean} needsSetup */
export function signInPage(needsSetup) {
  if (needsSetup) {
    const command = h("code", {}, "twoclicks serve");
    return gate("One step to go", [
      "Open the link that ",
      command,
      " printed in its terminal. It makes the first admin.",
    ]);
  }
  const help = h(
    "p",
    { class: "muted small" },
    "No account, or a forgotten password? Ask an admin for a link.",
  );
  return gate(
    "Sign in",
    "Welcome back to twoclicks.",
    ssoChoice("Sign in with single sign-on", goToProvider()),
    signInForm(() => location.reload()),
    help,
  );
}

/**
 * @param {string} secret
 * @param {User | null} user
 */
export async function joinPage(secret, user) {
  const path = `/api/auth/links/${secret}`;
  let link;
  try {
    link = await api("GET", path);
  } catch (error) {
    return gate(
      "This link does not work",
      messageOf(error),
      linkButton(user ? "Go to projects" : "Sign in", "#/"),
    );
  }
  /** @type {(action: string, fields?: Child) => HTMLElement} */
  const joinForm = (action, fields) =>
    form(
      fields,
      h("button", { class: fields ? passwordButton() : "button primary" }, action),
      async (values) => {
        await api("POST", path, values);
        restart();
      },
    );
  const account = [
    nameField(link.user_name, link.kind === "reset"),
    newPasswordField("password", "Password"),
  ];
  const bySso = ssoChoice("Use single sign-on", goToProvider(secret));

  if (link.kind === "setup") {
    const text = "Make the admin account to begin.";
    return gate("Welcome to twoclicks", text, bySso, joinForm("Create account", account));
  }
  if (link.kind === "reset") {
    const text = sso.offered ? "Either way replaces how you signed in before." : "It replaces your old one.";
    return gate("Choose a new password", text, bySso, joinForm("Set password", account));
  }
  const [title, text] = [`Join ${link.project_name}`, `You are invited as ${link.role}.`];
  if (user) return gate(title, text, joinForm(`Join as ${user.name}`));
  const signInFirst = () =>
    openDialog(
      "Sign in",
      signInForm(() => location.reload()),
    );
  const known = button("I already have an account", signInFirst, { kind: "ghost" });
  const advice = sso.offered ? "" : " Choose a name and a password.";
  return gate(title, text + advice, bySso, joinForm("Create account", account), known);
}

/** @type {Promise<void> | null} */
let pendingSignIn = null;

/**
 * Asks for the password over whatever is on screen, once however many requests are waiting. The name is fixed,
 * so that one person's unsent work is never saved as another's.
 * @param {User} user
 */
export function signInAgain(user) {
  pendingSignIn ??= new Promise((resolve) => {
    const waiting = new AbortController();
    const signedIn = () => {
      waiting.abort();
      dialog.close("signed in");
      pendingSignIn = null;
      resolve();
    };
    // In another tab, as leaving this one would drop its uploads and forms.
    const inAnotherTab = async () => {
      const tab = window.open(await startSso(), "_blank");
      if (!tab) throw new Error("The browser blocked the new tab. Allow pop-ups for this site.");
      tab.opener = null;
      const load = () => api("GET", "/api/auth/session");
      watch(waiting.signal, 1000, load, (session) => session.user && signedIn());
    };
    const content = [
      h("p", { class: "muted" }, "Your sign-in has lapsed. Your work is kept, and is sent once you sign in."),
      ssoChoice("Sign in with single sign-on", inAnotherTab),
      signInForm(signedIn, user.name, button("Use another account", restart, { kind: "ghost" })),
    ];
    const dialog = openDialog("Sign in again", content, { closable: false });
  });
  return pendingSignIn;
}

export async function signOut() {
  await api("POST", "/api/auth/logout");
  restart();
}

/** @type {(name: string, label: string) => HTMLElement} */
export const newPasswordField = (name, label) =>
  field(
    label,
    h("input", {
      name,
      type: "password",
      autocomplete: "new-password",
      required: true,
      minlength: SHORTEST_PASSWORD,
    }),
    `At least ${SHORTEST_PASSWORD} characters.`,
  );

/** Loads the page afresh, so that nothing of one account's stays for the next. */
function restart() {
  history.replaceState(null, "", "#/");
  location.reload();
}

/**
 * @param {() => void} signedIn
 * @param {string} [name]
 * @param {Child} [otherAction]
 */
function signInForm(signedIn, name, otherAction) {
  const password = { name: "password", type: "password", autocomplete: "current-password", required: true };
  return form(
    [
      nameField(name, Boolean(name)),
      field("Password", h("input", { ...password, autofocus: Boolean(name) })),
    ],
    [otherAction, h("button", { class: passwordButton() }, "Sign in")].flat(2),
    async (values) => {
      await api("POST", "/api/auth/login", values);
      signedIn();
    },
  );
}

/** @type {(link?: string) => () => Promise<void>} */
const goToProvider = (link) => async () => location.assign(await startSso(link));

/** @type {(label: string, go: () => Promise<void>) => false | HTMLElement[]} */
const ssoChoice = (label, go) =>
  sso.offered && [
    form(null, h("button", { class: "button primary" }, label), go),
    h("p", { class: "muted small" }, "Or with a name and a password:"),
  ];

const passwordButton = () => (sso.offered ? "button" : "button primary");

/** @type {(value: string | undefined, readonly: boolean) => HTMLElement} */
const nameField = (value, readonly) =>
  field(
    "Name",
    h("input", {
      name: "name",
      value,
      readonly,
      required: true,
      autofocus: !readonly,
      autocomplete: "username",
      autocapitalize: "none",
    }),
  );

/** @type {(title: string, text: Child, ...content: Child[]) => HTMLElement} */
const gate = (title, text, ...content) => {
  const failure = takeSsoFailure();
  return h(
    "main",
    { class: "gate" },
    h(
      "div",
      { class: "card stack" },
      logo(),
      h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, text)),
      failure && notice("danger", h("span", { role: "alert" }, failure)),
      ...content,
    ),
  );
};
