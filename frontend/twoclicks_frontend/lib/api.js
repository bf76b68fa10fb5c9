/** The page's one way to the server. */

export class ApiError extends Error {
  /**
   * @param {number} status 0 when the server cannot be reached.
   * @param {string} message A sentence for people.
   * @param {any} [body]
   */
  constructor(status, message, body) {
    super(message);
    this.status = status;
    this.body = body;
  }
}

/** @type {(() => Promise<void>) | null} */
let signInAgain = null;

/** @param {() => Promise<void>} handler Settles when the person has signed in again. */
export function onSignInLapse(handler) {
  signInAgain = handler;
}

/**
 * Sends a request and gives the JSON reply. If the sign-in has lapsed, asks for it in place and tries again.
 * @param {"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} path Starts with `/api/`.
 * @param {unknown} [body] FormData, or a value to send as JSON.
 * @param {{signal?: AbortSignal, keepalive?: boolean}} [options]
 * @returns {Promise<any>}
 */
export async function api(method, path, body, options = {}) {
  const payload =
    body === undefined || body instanceof FormData
      ? { body }
      : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  let response, reply;
  try {
    response = await fetch(path, { method, ...payload, ...options });
    const isJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
    reply = isJson ? await response.json() : null;
  } catch {
    options.signal?.throwIfAborted();
    throw new ApiError(0, "The server cannot be reached. Check that it is running and that you are online.");
  }
  if (response.ok) return reply;
  if (response.status === 401 && signInAgain && !path.startsWith("/api/auth/")) {
    await signInAgain();
    return api(method, path, body, options);
  }
  throw new ApiError(
    response.status,
    reply?.detail ?? `The server answered ${response.status}. Try again.`,
    reply,
  );
}
