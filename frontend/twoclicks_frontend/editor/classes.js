/** A project's classes at one moment. */

/** @import { LabelClass } from "../lib/types.js" */

/** What a stroke of no class is called and looks like. */
export const BACKGROUND = { id: null, name: "Background", color: "#e9eaf0", archived: false };

export class Classes {
  #byId;

  /** @param {LabelClass[]} all */
  constructor(all) {
    this.all = all;
    this.active = all.filter((one) => !one.archived);
    this.#byId = new Map(all.map((one) => [one.id, one]));
  }

  /**
   * Follows merges. A class that someone has only just added is grey until the next refresh.
   * @param {number | null} id
   * @returns {{id: number | null, name: string, color: string, archived: boolean}}
   */
  get(id) {
    if (id === null) return BACKGROUND;
    const found = this.#byId.get(id);
    if (found?.merged_into_id) return this.get(found.merged_into_id);
    return found ?? { id, name: "New class", color: "#8b8d98", archived: false };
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
