import "./lib/tooltip.js";
import { ApiError, actAs, api } from "./lib/api.js";
import { showError } from "./lib/toast.js";
import { signInAgain } from "./pages/sign-in.js";
import { sso, takeSsoFailure } from "./pages/sso.js";
import { startRouter } from "./router.js";
import { uploadPanel } from "./uploads/panel.js";

// A refused request is something to tell the person, wherever it was made.
addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof ApiError || event.reason?.name === "AbortError") {
    event.preventDefault();
    showError(event.reason);
  }
});
// Files dropped beside a drop zone would make the browser leave the page.
for (const type of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}

const { user, needs_setup, sso: offersSso } = await api("GET", "/api/auth/session");
sso.offered = offersSso;
if (user) {
  actAs(user.id, () => signInAgain(user));
  document.body.append(uploadPanel());
  const failure = takeSsoFailure();
  if (failure) showError(failure);
  import("./editor/drafts.js").then(({ sendDrafts }) => sendDrafts(user));
}
startRouter(/** @type {HTMLElement} */ (document.getElementById("app")), user, needs_setup);
