/** Gathers files from a drop or a picker. */

import { h } from "../lib/dom.js";

/** @typedef {{name: string, file: File | null}} Picked `name` holds its folders. `file` is null if it cannot be read. */

/** Hidden files and folders, and what file managers leave behind. */
const JUNK = /(^|\/)(\.|__MACOSX(\/|$)|@eaDir(\/|$)|(thumbs\.db|desktop\.ini|Icon\r)$)/i;

/**
 * @param {"files" | "folder"} what
 * @returns {Promise<Picked[]>}
 */
export function pickFiles(what) {
  const input = h("input", { type: "file", multiple: true, webkitdirectory: what === "folder" });
  input.click();
  return new Promise((resolve) => {
    input.onchange = input.oncancel = () => {
      const picked = [...(input.files ?? [])].map((file) => ({
        name: file.webkitRelativePath || file.name,
        file,
      }));
      // The chosen folder itself may be a hidden one.
      resolve(picked.filter(({ name }) => !JUNK.test(name.slice(name.indexOf("/") + 1))));
    };
  });
}

/**
 * Makes an element take dropped files and folders. It has the class `dropping` while they hover.
 * @template {HTMLElement} Zone
 * @param {Zone} zone
 * @param {(files: Picked[]) => unknown} receive
 */
export function acceptDrops(zone, receive) {
  zone.addEventListener("dragover", ({ dataTransfer }) => {
    if (dataTransfer?.types.includes("Files")) zone.classList.add("dropping");
  });
  zone.addEventListener("dragleave", ({ relatedTarget }) => {
    if (!(relatedTarget instanceof Node && zone.contains(relatedTarget))) zone.classList.remove("dropping");
  });
  zone.addEventListener("drop", async ({ dataTransfer }) => {
    zone.classList.remove("dropping");
    const items = [...(dataTransfer?.items ?? [])].filter(({ kind }) => kind === "file");
    if (items.length > 0) receive((await Promise.all(items.map(readItem))).flat());
  });
  return zone;
}

/**
 * @param {DataTransferItem} item
 * @returns {Promise<Picked[]>}
 */
async function readItem(item) {
  const entry = item.webkitGetAsEntry();
  if (entry?.isDirectory) return readEntry(entry);
  const file = item.getAsFile();
  return file && !JUNK.test(file.name) ? [{ name: file.name, file }] : [];
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Picked[]>}
 */
async function readEntry(entry) {
  const name = entry.fullPath.slice(1);
  try {
    if (entry.isFile) {
      const fileEntry = /** @type {FileSystemFileEntry} */ (entry);
      return [{ name, file: await new Promise((resolve, reject) => fileEntry.file(resolve, reject)) }];
    }
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    const found = [];
    // A reader gives a hundred entries at a time, and then none.
    for (;;) {
      /** @type {FileSystemEntry[]} */
      const children = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
      if (children.length === 0) return found.flat();
      found.push(...(await Promise.all(children.filter((child) => !JUNK.test(child.name)).map(readEntry))));
    }
  } catch {
    return [{ name, file: null }];
  }
}
