/** Stopwatches that run in the page. Each goes from an input event's own time stamp to the end of a drawn frame. */

globalThis.probes = (() => {
  const stage = () => document.querySelector(".editor-stage > canvas");
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));

  /** Seconds from the next event of this type until each condition has held, one after the other. */
  async function time(type, ...conditions) {
    const event = await new Promise((done) => addEventListener(type, done, { once: true, capture: true }));
    for (const holds of conditions) {
      do await frame();
      while (!holds());
    }
    return (performance.now() - event.timeStamp) / 1000;
  }

  return {
    /** Until a mask covers more of a rectangle of the window than a click's marker does. */
    mask([x0, y0, x1, y1]) {
      const { left, top } = stage().getBoundingClientRect();
      const copy = new OffscreenCanvas(x1 - x0, y1 - y0).getContext("2d", { willReadFrequently: true });
      const read = () => {
        copy.drawImage(stage(), Math.round(left - x0), Math.round(top - y0));
        return new Uint32Array(copy.getImageData(0, 0, copy.canvas.width, copy.canvas.height).data.buffer);
      };
      const before = read();
      this.result = time("pointerup", () => {
        const now = read();
        let changed = 0;
        for (let i = 0; i < now.length; i++) if (now[i] !== before[i]) changed++;
        return changed > 400;
      });
    },

    /** Until the overlay is that of a model which has seen the edit. */
    overlay() {
      const is = (state) => () => document.querySelector(".editor-note").dataset.state === state;
      this.result = time("pointerup", is("updating"), is("current"));
    },

    nextImage() {
      const name = () => document.querySelector("h1").textContent;
      const before = name();
      this.result = time("keydown", () => name() !== before);
    },

    /** Frames a second, with the view moved once before each: in and out by pinching, or round by swiping. */
    async frames(gesture, seconds) {
      const { x, y, width, height } = stage().getBoundingClientRect();
      const at = { clientX: x + width / 2, clientY: y + height / 2, cancelable: true };
      const start = performance.now();
      let count = 0;
      for (; performance.now() - start < 1000 * seconds; count++) {
        const zoom = { ctrlKey: true, deltaY: count % 40 < 20 ? -4 : 4 };
        const pan = { deltaX: 8 * Math.cos(count / 8), deltaY: 8 * Math.sin(count / 8) };
        stage().dispatchEvent(new WheelEvent("wheel", { ...at, ...(gesture === "zoom" ? zoom : pan) }));
        await frame();
      }
      return (1000 * count) / (performance.now() - start);
    },
  };
})();
