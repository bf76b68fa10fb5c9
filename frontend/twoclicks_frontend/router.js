/** Shows the screen that the address's hash names. */

import { ApiError, api } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { messageOf } from "./lib/toast.js";
import { button, emptyState, linkButton } from "./lib/widgets.js";
import { accountPage } from "./pages/account.js";
import { auditPage } from "./pages/audit.js";
import { classesPage } from "./pages/classes.js";
import { dashboardPage } from "./pages/dashboard.js";
import { doubtsPage } from "./pages/doubts.js";
import { exportPage } from "./pages/export/page.js";
import { imagesPage } from "./pages/images/page.js";
import { importPage } from "./pages/import/page.js";
import { membersPage } from "./pages/members.js";
import { modelsPage } from "./pages/models/page.js";
import { projectsPage } from "./pages/projects.js";
import { pseudoLabelsPage } from "./pages/pseudo-labels.js";
import { settingsPage } from "./pages/settings.js";
import { joinPage, signInPage } from "./pages/sign-in.js";
import { systemPage } from "./pages/system.js";
import { webhooksPage } from "./pages/webhooks.js";
import { createShell } from "./shell.js";

/** @import { Child } from "./lib/dom.js" */
/** @import { Project, User } from "./lib/types.js" */

/**
 * @typedef {object} Visit
 * @property {User} user
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborts when the person leaves the screen.
 * @property {() => Promise<void>} reload Draws the screen anew from the server, in place.
 */
/** @typedef {Visit & {project: Project}} ProjectVisit */

/** @type {Record<string, (visit: Visit) => Promise<Child>>} */
const PAGES = {
  "/": projectsPage,
  "/account": accountPage,
  "/system": systemPage,
  "/webhooks": webhooksPage,
  "/audit": auditPage,
};
/** @type {Record<string, (visit: ProjectVisit) => Promise<Child>>} */
const PROJECT_PAGES = {
  "": imagesPage,
  "/doubts": doubtsPage,
  "/pseudo-labels": pseudoLabelsPage,
  "/models": modelsPage,
  "/import": importPage,
  "/export": exportPage,
  "/dashboard": dashboardPage,
  "/classes": classesPage,
  "/members": membersPage,
  "/audit": auditPage,
  "/settings": settingsPage,
};

/**
 * @param {HTMLElement} root
 * @param {User | null} user
 * @param {boolean} needsSetup Nobody has an account yet.
 */
export function startRouter(root, user, needsSetup) {
  const shell = user && createShell(user);
  let leave = new AbortController();

  async function show() {
    leave.abort();
    leave = new AbortController();
    const { signal } = leave;
    const { pathname: path, searchParams: query } = new URL(
      `${location.origin}/${location.hash.replace(/^#\/*/, "")}`,
    );
    const [, secret] = path.match(/^\/join\/(.+)$/) ?? [];
    const [, projectId, imageId] = path.match(/^\/projects\/(\d+)\/images\/(\d+)$/) ?? [];

    if (secret || !user || !shell) {
      const screen = secret ? await joinPage(secret, user) : signInPage(needsSetup);
      if (!signal.aborted) fill(root, screen);
    } else if (imageId) {
      const { mountEditor } = await import("./editor/editor.js");
      signal.throwIfAborted();
      const place = { projectId: Number(projectId), imageId: Number(imageId), query, user };
      signal.addEventListener("abort", mountEditor(fill(root), place));
    } else {
      const { project, content } = await loadPage(path, { user, query, signal, reload: show });
      if (!signal.aborted) shell.show(root, { path, project, content, signal });
    }
  }

  addEventListener("hashchange", () => {
    for (const dialog of document.querySelectorAll("dialog"))
      if (!dialog.matches("[closedby=none]")) dialog.close();
    show();
  });
  show();
}

/**
 * @param {string} path
 * @param {Visit} visit
 * @returns {Promise<{project?: Project, content: Child}>}
 */
async function loadPage(path, visit) {
  const [, projectId, section] = path.match(/^\/projects\/(\d+)(.*)$/) ?? [];
  let project;
  try {
    if (path in PAGES) return { content: await PAGES[path](visit) };
    if (!(section in PROJECT_PAGES)) throw new ApiError(404, "There is no page at this address.");
    project = await api("GET", `/api/projects/${projectId}`);
    return { project, content: await PROJECT_PAGES[section]({ ...visit, project }) };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const wayOut = [403, 404].includes(error.status)
      ? linkButton("Go to projects", "#/")
      : button("Try again", visit.reload);
    return {
      project,
      content: emptyState("alert", "This page cannot be shown", messageOf(error), wayOut, "h1"),
    };
  }
}
