/** A model's masks, lines or objects, laid over images. */

import { largestFirst, paintMasks } from "../../editor/mask-painter.js";
import { decodeRle } from "../../editor/rle.js";
import { openDialog } from "../../lib/dialog.js";
import { fill, h } from "../../lib/dom.js";
import { capitalised, dotted, number, percent } from "../../lib/format.js";
import { classOf, editorLink } from "../../lib/project.js";
import { findsBoundaries, findsObjects, outputName } from "../../lib/tasks.js";
import { messageOf, showError } from "../../lib/toast.js";
import { badge, className, linkButton, notice, thumbnail } from "../../lib/widgets.js";
import { lineThumbnail, showLines } from "./lines.js";
import { objectCanvas, showObjects } from "./objects.js";
import { downloadButtons, predict } from "./requests.js";

/** @import { Model, Prediction, Project } from "../../lib/types.js" */
/** @import { Photo } from "./requests.js" */

/**
 * Fills an overlay with a prediction, and gives what goes under the picture.
 * @typedef {(project: Project, model: Model, photo: Photo, overlay: HTMLElement, fail: (error: unknown) => void) => HTMLElement} Show
 */

const SMALL = 480;
const LARGE = 1600;
const FILL = 0.5;

/** Overlays ask one after another, which leaves the worker free for whoever is drawing. */
let line = Promise.resolve();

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
 * Covers a thumbnail with the model's prediction. It asks for it once it is on screen.
 * @param {Project} project
 * @param {Model} model
 * @param {number} imageId
 */
export function predictionOverlay(project, model, imageId) {
  const overlay = h("div", { class: "overlay" }, h("span", { class: "spinner" }));
  const paint = async () => {
    if (!overlay.isConnected) return;
    try {
      const prediction = await predict(model, { id: imageId });
      const draw = findsObjects(model) ? objectCanvas : findsBoundaries(model) ? lineThumbnail : maskCanvas;
      const total = findsObjects(model) && badge(`${number(prediction.objects.length)} found`);
      fill(overlay, draw(project, prediction, SMALL), total);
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
 * A thumbnail under the first model's prediction, which opens large under those of all the models.
 * @param {Project} project
 * @param {Model} model
 * @param {Model[]} compared
 * @param {{id: number, name: string}} image
 * @param {string} [caption]
 */
export function predictionTile(project, model, compared, { id, name }, caption) {
  const enlarge = () => {
    const views = compared.map((one) =>
      predictionView(project, one, { id, name, source: `/api/images/${id}/preview` }),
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
 * @param {Photo} photo
 */
export function predictionView(project, model, photo) {
  const overlay = h("div", { class: "overlay" }, h("span", { class: "spinner" }));
  // Browsers cannot show every format that the model reads, such as TIFF. The prediction then stands alone.
  const picture = h("img", { src: photo.source, alt: "" });
  picture.addEventListener("error", () => picture.remove());
  const toggle = h("input", {
    type: "checkbox",
    checked: true,
    onchange: () => overlay.toggleAttribute("hidden"),
  });
  /** @param {unknown} error */
  const fail = (error) => fill(figure, h("div", { role: "alert" }, notice("danger", messageOf(error))));
  const show = findsObjects(model) ? showObjects : findsBoundaries(model) ? showLines : showMasks;
  const caption = h(
    "figcaption",
    { class: "row" },
    h("strong", {}, `Model ${model.number}`),
    h("label", { class: "row muted small" }, toggle, capitalised(outputName(model))),
    show(project, model, photo, overlay, fail),
  );
  /** @type {HTMLElement} */
  const figure = h(
    "figure",
    { class: "prediction-view" },
    h("div", { class: "picture" }, picture, overlay),
    caption,
  );
  return figure;
}

/** @type {Show} */
function showMasks(project, model, photo, overlay, fail) {
  const legend = h("div", { class: "legend" });
  predict(model, photo).then((/** @type {Prediction} */ prediction) => {
    const { width, height, masks } = prediction;
    fill(overlay, maskCanvas(project, prediction, LARGE));
    const entries = masks.map(({ class_id: id, name, area, confidence }) =>
      h(
        "span",
        { class: "row" },
        className({ ...classOf(project, id), name }),
        h(
          "span",
          { class: "muted" },
          dotted(percent(area / (width * height), 1), confidence != null && `${percent(confidence)} sure`),
        ),
      ),
    );
    fill(
      legend,
      masks.length > 0 ? entries : h("span", { class: "muted" }, "It found nothing in this image."),
    );
  }, fail);
  return h("div", { class: "row wrap prediction-controls" }, legend, downloadButtons(model, photo));
}
