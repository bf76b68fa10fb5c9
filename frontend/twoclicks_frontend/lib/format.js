/** Numbers and times in words. */

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** @type {(value: number, one: string, many?: string) => string} */
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** @param {number} share From 0 to 1. */
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} seconds */
export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number | null} seconds */
export const timeLeft = (seconds) => (seconds === null ? "" : `about ${duration(Math.max(seconds, 1))} left`);

/** @param {string} time */
export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {(string | false | null | undefined)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
