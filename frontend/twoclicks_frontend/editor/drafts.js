import { ApiError, api } from "../lib/api.js";
import { listDrafts } from "./draft-store.js";
import { Saver, unfinished } from "./saver.js";

/**
 * Sends the drafts that closed tabs left behind. One that conflicts stays until its image is opened.
 * @param {import("../lib/types.js").User} user
 */
export async function sendDrafts(user) {
  for (const { key, image } of listDrafts(user.id)) {
    try {
      // Another installation at the same address reuses ids, so the name has to match as well.
      if ((await api("GET", `/api/images/${image.id}`)).name !== image.name) continue;
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) continue;
      throw error;
    }
    const draft = listDrafts(user.id).find((other) => other.key === key);
    const taken = [...unfinished].some((saver) => saver.image.id === image.id);
    if (draft && !taken) await new Saver(user.id, image, draft).flush();
  }
}
