/** A project's classes at one moment. */

import { classOf, withPartsBelow } from "../lib/project.js";

/** @import { LabelClass } from "../lib/types.js" */

/** What a stroke of no class is called and looks like. */
export const BACKGROUND = { id: null, name: "Background", color: "#e9eaf0", archived: false };

export class Classes {
  /** @param {LabelClass[]} all */
  constructor(all) {
    this.all = all;
    this.active = withPartsBelow(all.filter((one) => !one.archived));
  }

  /** @param {number | null} id */
  get(id) {
    return id === null ? BACKGROUND : classOf({ classes: this.all }, id);
  }

  /** @param {string} text Gives the active classes that contain it, the closest first. */
  matching(text) {
    const wanted = text.trim().toLowerCase();
    if (!wanted) return this.active;
    /** @param {LabelClass} one */
    const rank = ({ name }) =>
      name.toLowerCase() === wanted ? 0 : name.toLowerCase().startsWith(wanted) ? 1 : 2;
    return this.active
      .filter((one) => one.name.toLowerCase().includes(wanted))
      .sort((a, b) => rank(a) - rank(b));
  }
}
