/** The frame around every screen but the editor: the navigation, and a banner when the service needs attention. */

import { api } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { may } from "./lib/project.js";
import { watch } from "./lib/watch.js";
import { avatar, logo, notice } from "./lib/widgets.js";
import { signOut } from "./pages/sign-in.js";

/** @import { Child } from "./lib/dom.js" */
/** @import { IconName } from "./lib/icons.js" */
/** @import { Project, Status, User } from "./lib/types.js" */

/** @type {Record<string, string>} */
const WORK_BY_QUEUE = {
  interactive: "making masks",
  background: "preparing images",
  long: "training and other jobs",
};

/** @param {User} user */
export function createShell(user) {
  const sidebar = h("nav", { class: "sidebar", "aria-label": "Main" });
  const banner = h("div", { class: "banner", role: "status" });
  const main = h("main", { tabindex: -1 });
  const frame = h("div", { class: "shell" }, sidebar, h("div", { class: "workspace" }, banner, main));
  let shownPath = "";

  return {
    /**
     * @param {HTMLElement} root
     * @param {{path: string, project?: Project, content: Child, signal: AbortSignal}} screen
     */
    show(root, { path, project, content, signal }) {
      const focused = document.activeElement?.getAttribute("aria-label");
      if (!frame.isConnected) fill(root, frame);
      fill(sidebar, navigation(user, path, project));
      fill(main, content);
      document.title = [main.querySelector("h1")?.textContent, project?.name, "twoclicks"]
        .filter(Boolean)
        .join(" · ");
      // A screen that is drawn anew keeps its scroll and, for people on a keyboard, its focus.
      const samePlace = path === shownPath;
      if (!samePlace) main.scrollTop = 0;
      const control =
        samePlace && focused ? main.querySelector(`[aria-label="${CSS.escape(focused)}"]`) : null;
      (control instanceof HTMLElement ? control : main).focus({ preventScroll: true });
      shownPath = path;
      const loadStatus = () => api("GET", "/api/status").catch((error) => ({ problem: error.message }));
      watch(signal, 3000, loadStatus, (status) => fill(banner, statusNotice(status)));
    },
  };
}

/**
 * @param {User} user
 * @param {string} path
 * @param {Project} [project]
 */
function navigation(user, path, project) {
  /** @type {(target: string, picture: IconName | Node, label: string) => HTMLElement} */
  const link = (target, picture, label) =>
    h(
      "a",
      { class: "nav-item", href: `#${target}`, "aria-current": target === path ? "page" : null },
      picture instanceof Node ? picture : icon(picture),
      h("span", { class: "truncate" }, label),
    );
  const base = `/projects/${project?.id}`;
  return [
    h("a", { class: "brand", href: "#/", "aria-label": "twoclicks" }, logo(), h("span", {}, "twoclicks")),
    link("/", "grid", "Projects"),
    project && [
      h("p", { class: "nav-heading truncate", title: project.name }, project.name),
      link(base, "image", "Images"),
      link(`${base}/doubts`, "eye", "Doubts"),
      link(`${base}/pseudo-labels`, "wand", "Pseudo-labels"),
      link(`${base}/models`, "model", "Models"),
      may(project, "upload") && link(`${base}/import`, "upload", "Import"),
      may(project, "export") && link(`${base}/export`, "download", "Export"),
      link(`${base}/dashboard`, "chart", "Dashboard"),
      link(`${base}/classes`, "tag", "Classes"),
      link(`${base}/members`, "people", "Members"),
      may(project, "manage") && link(`${base}/audit`, "list", "Activity"),
      may(project, "manage") && link(`${base}/settings`, "settings", "Settings"),
    ],
    h("div", { class: "grow" }),
    user.is_admin && [
      link("/system", "server", "System"),
      link("/webhooks", "link", "Webhooks"),
      link("/audit", "list", "Audit trail"),
    ],
    link("/account", avatar(user.name), user.name),
    h("button", { class: "nav-item", onclick: signOut }, icon("logout"), h("span", {}, "Sign out")),
  ];
}

/** @param {Partial<Status>} status */
function statusNotice({ problem, note, workers_alive: alive = {} }) {
  const stalled = Object.keys(alive).filter((queue) => !alive[queue]);
  if (problem) return notice("danger", problem);
  if (note) return notice("busy", `${note.replace(/\.$/, "")}. You can upload and draw meanwhile.`);
  if (stalled.length === 0) return null;
  const work = new Intl.ListFormat("en", { type: "disjunction" }).format(
    stalled.map((queue) => WORK_BY_QUEUE[queue]),
  );
  return notice(
    "warning",
    `No worker is running for ${work}. Labels are still saved. If this lasts, restart twoclicks serve or twoclicks worker.`,
  );
}
