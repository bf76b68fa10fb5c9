/** A model's masks, laid over images. */

import { largestFirst, paintMasks } from "../../editor/mask-painter.js";
import { decodeRle } from "../../editor/rle.js";
import { api } from "../../lib/api.js";
import { openDialog } from "../../lib/dialog.js";
import { fill, h } from "../../lib/dom.js";
import { percent } from "../../lib/format.js";
import { classOf, editorLink } from "../../lib/project.js";
import { messageOf, showError } from "../../lib/toast.js";
import { badge, className, linkButton, notice, thumbnail } from "../../lib/widgets.js";

/** @import { Model, Prediction, Project } from "../../lib/types.js" */

const SMALL = 480;
const LARGE = 1600;
const FILL = 0.5;
const REMEMBERED = 300;

/** @type {Map<string, Prediction>} */
const remembered = new Map();
/** Overlays ask one after another, which leaves the worker free for whoever is drawing. */
let line = Promise.resolve();

/**
 * @param {Model} model
 * @param {number} imageId
 * @returns {Promise<Prediction>}
 */
async function predictImage(model, imageId) {
  const path = `/api/models/${model.id}/predictions/${imageId}`;
  const prediction = remembered.get(path) ?? (await api("GET", path));
  remembered.set(path, prediction);
  if (remembered.size > REMEMBERED) remembered.delete(remembered.keys().next().value ?? "");
  return prediction;
}

/**
 * @param {Project} project
 * @param {Prediction} prediction
 * @param {number} longSide Of the canvas, at most.
 */
function maskCanvas(project, { width, height, masks }, longSide) {
  const scale = Math.min(1, longSide / Math.max(width, height));
  const found = masks.map(({ name }) => name).join(", ") || "nothing";
  const canvas = h("canvas", {
    width: Math.ceil(width * scale),
    height: Math.ceil(height * scale),
    role: "img",
    "aria-label": `Predicted: ${found}`,
  });
  const layers = masks.map(({ rle, class_id: id }) => ({
    mask: decodeRle(rle),
    color: classOf(project, id).color,
    fill: FILL,
  }));
  paintMasks(/** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")), largestFirst(layers));
  return canvas;
}

/**
 * Covers a thumbnail with the model's masks. It asks for them once it is on screen.
 * @param {Project} project
 * @param {Model} model
 * @param {number} imageId
 */
export function predictionOverlay(project, model, imageId) {
  const overlay = h("div", { class: "overlay" }, h("span", { class: "spinner" }));
  const paint = async () => {
    if (!overlay.isConnected) return;
    try {
      fill(overlay, maskCanvas(project, await predictImage(model, imageId), SMALL));
    } catch (error) {
      fill(overlay, h("span", { class: "badge danger" }, "No prediction"));
      showError(error);
    }
  };
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    line = line.then(paint);
  });
  observer.observe(overlay);
  return overlay;
}

/**
 * A thumbnail under the first model's masks, which opens large under those of all the models.
 * @param {Project} project
 * @param {Model} model
 * @param {Model[]} compared
 * @param {{id: number, name: string}} image
 * @param {string} [caption]
 */
export function predictionTile(project, model, compared, { id, name }, caption) {
  const enlarge = () => {
    const views = compared.map((one) =>
      predictionView(project, one, `/api/images/${id}/preview`, predictImage(one, id)),
    );
    const edit = linkButton(
      "Open in the editor",
      editorLink({ id, project_id: project.id }, { model: `${model.id}` }),
    );
    openDialog(name, [h("div", { class: "side-by-side" }, views), h("div", { class: "actions" }, edit)], {
      wide: true,
    });
  };
  const picture = h("div", { class: "picture" }, thumbnail(id), predictionOverlay(project, model, id));
  return h(
    "li",
    {},
    h(
      "button",
      { class: "prediction-tile", onclick: enlarge, "aria-label": `Enlarge ${name}`, title: name },
      picture,
    ),
    caption && badge(caption),
  );
}

/**
 * A large image under a prediction, with its legend.
 * @param {Project} project
 * @param {Model} model
 * @param {string} source The image's address.
 * @param {Promise<Prediction>} pending
 */
export function predictionView(project, model, source, pending) {
  const overlay = h("div", { class: "overlay" }, h("span", { class: "spinner" }));
  // Browsers cannot show every format that the model reads, such as TIFF. The masks then stand alone.
  const photo = h("img", { src: source, alt: "" });
  photo.addEventListener("error", () => photo.remove());
  const legend = h("div", { class: "legend" });
  const toggle = h("input", {
    type: "checkbox",
    checked: true,
    onchange: () => overlay.toggleAttribute("hidden"),
  });
  const caption = h(
    "figcaption",
    { class: "row" },
    h("strong", {}, `Model ${model.number}`),
    h("label", { class: "row muted small" }, toggle, "Masks"),
    legend,
  );
  const figure = h(
    "figure",
    { class: "prediction-view" },
    h("div", { class: "picture" }, photo, overlay),
    caption,
  );
  pending.then(
    (prediction) => {
      const { width, height, masks } = prediction;
      fill(overlay, maskCanvas(project, prediction, LARGE));
      const entries = masks.map(({ class_id: id, name, area }) =>
        h(
          "span",
          { class: "row" },
          className({ ...classOf(project, id), name }),
          h("span", { class: "muted" }, percent(area / (width * height), 1)),
        ),
      );
      fill(
        legend,
        masks.length > 0 ? entries : h("span", { class: "muted" }, "It found nothing in this image."),
      );
    },
    (error) => fill(figure, h("div", { role: "alert" }, notice("danger", messageOf(error)))),
  );
  return figure;
}
