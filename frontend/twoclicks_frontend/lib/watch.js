import { ApiError } from "./api.js";

/**
 * Keeps part of a screen current: loads now and then every `interval` ms while the tab is visible, and draws
 * when the value has changed. Gives a function that does so at once.
 * @template Value
 * @param {AbortSignal} signal
 * @param {number} interval
 * @param {() => Promise<Value>} load
 * @param {(value: Value) => unknown} draw
 */
export function watch(signal, interval, load, draw) {
  let drawn = "";
  let newest = 0;
  let timer = 0;

  async function refresh() {
    if (signal.aborted) return;
    const turn = ++newest;
    clearTimeout(timer);
    try {
      const value = await load();
      const text = JSON.stringify(value);
      if (turn !== newest || signal.aborted || text === drawn) return;
      await draw(value);
      drawn = text;
    } catch (error) {
      // The banner reports an outage, and the next turn tries again.
      if (!(error instanceof ApiError)) throw error;
    } finally {
      if (turn === newest && !document.hidden) timer = window.setTimeout(refresh, interval);
    }
  }

  document.addEventListener("visibilitychange", refresh, { signal });
  refresh();
  return refresh;
}
