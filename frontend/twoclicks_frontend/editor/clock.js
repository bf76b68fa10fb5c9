/** Labelling time: the time between one sign of work and the next, leaving out breaks. */

const LONGEST_PAUSE_MS = 30_000;

/** @param {import("./workspace.js").Workspace} workspace */
export function attachClock(workspace) {
  let last = performance.now();
  const tick = () => {
    const now = performance.now();
    if (now - last < LONGEST_PAUSE_MS) workspace.sheet.saver.seconds += (now - last) / 1000;
    last = now;
  };
  for (const type of ["pointerdown", "pointermove", "keydown", "wheel"]) {
    addEventListener(type, tick, { signal: workspace.signal, capture: true, passive: true });
  }
}
