/** Requests for a model's output, which may have to wait for weights or for a worker. */

import { ApiError, api } from "../lib/api.js";

const RETRY_MS = 2000;

/**
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 */
export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}

/**
 * Tries until the server can answer, or until `signal` calls it off.
 * @param {["GET" | "POST", string, unknown?]} request method, path and body
 * @param {AbortSignal} signal
 * @param {(reason: string) => void} onWait
 */
export async function patiently([method, path, body], signal, onWait) {
  for (;;) {
    try {
      return await api(method, path, body, { signal });
    } catch (error) {
      if (!(error instanceof ApiError && [0, 429, 502, 503, 504].includes(error.status))) throw error;
      onWait(error.message);
      await pause(RETRY_MS, signal);
    }
  }
}
