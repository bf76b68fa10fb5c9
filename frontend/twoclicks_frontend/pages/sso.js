/** Single sign-on: the way to the provider, and what went wrong on the way back. */

import { api } from "../lib/api.js";

/** @type {Map<string | null, string>} */
const FAILURES = new Map([
  ["expired", "That sign-in took too long, or began in another tab or browser. Start it again."],
  ["denied", "The provider did not sign you in. Try again, or ask whoever runs it."],
  ["provider", "The provider's answer could not be checked. Try again, or ask the admin to read the log."],
  ["throttled", "Too many sign-ins have failed from here. Try again in a minute."],
  [
    "unknown",
    "No account here uses that sign-on. Ask for an invitation or, if you have a password, " +
      "sign in with it and connect the two under Account.",
  ],
  ["shut-out", "This account is shut out. Ask the server's admin."],
  ["link", "That link has been used or has expired. Ask for a new one."],
  ["taken", "That sign-on belongs to another account here. Choose another at the provider."],
]);

export const sso = { offered: false };

/**
 * Gives the provider's address.
 * @param {string} [link] The secret of a one-time link to use.
 * @returns {Promise<string>}
 */
export async function startSso(link) {
  const place = link ? "/" : location.hash.slice(1);
  return (await api("POST", "/api/auth/sso", { link, place })).url;
}

/** Gives the sentence for a sign-on that has just failed, once. */
export function takeSsoFailure() {
  const failure = FAILURES.get(new URLSearchParams(location.search).get("sso"));
  if (failure) history.replaceState(null, "", `/${location.hash}`);
  return failure;
}
