/** What the REST API gives. Times are ISO 8601 in UTC. */

/** @typedef {{id: number, name: string, is_admin: boolean}} User */
/** @typedef {"annotator" | "reviewer" | "admin"} Role */
/** @typedef {{user_id: number, name: string, role: Role}} Member */
/** @typedef {{id: number, role: Role, expires_at: string}} Invitation */
/** @typedef {{id: number, name: string, scope: "full" | "predict", created_at: string, last_used_at: string | null}} Token */
/** @typedef {{id: number, name: string, color: string, archived: boolean, merged_into_id: number | null, part_of: number | null}} LabelClass */

/**
 * @typedef {object} Project
 * @property {number} id
 * @property {string} name
 * @property {Role} role
 * @property {LabelClass[]} classes
 * @property {number} image_count
 * @property {number} done_count
 * @property {number | null} cover_image_id
 * @property {string | null} deleted_at
 */

/** @typedef {"unlabelled" | "started" | "done" | "skipped" | "accepted" | "returned"} ImageState */

/**
 * @typedef {object} ImageRecord
 * @property {number} id
 * @property {number} project_id
 * @property {string} name With its folders, as in "a/b.jpg".
 * @property {number} width
 * @property {number} height
 * @property {ImageState} state
 * @property {number} revision
 * @property {number} label_count
 * @property {number[]} class_ids
 * @property {boolean} nothing_here
 * @property {number | null} assignee_id
 * @property {number | null} labelled_by_id
 * @property {{id: number, name: string} | null} leased_by
 * @property {boolean} prepared
 * @property {string | null} prepare_error
 * @property {boolean} held_out
 * @property {string | null} split Such as train, val or test.
 * @property {number | null} doubt
 * @property {string | null} doubt_note
 * @property {number | null} easiness Of its pseudo-label, from 0 to 1; null if it has none.
 * @property {string | null} deleted_at
 */

/**
 * @typedef {object} Summary
 * @property {number} images
 * @property {Partial<Record<ImageState, number>>} states
 * @property {number} labelled
 * @property {number} awaiting_done
 * @property {number} prepared
 * @property {number} preparing
 * @property {number | null} seconds_left
 * @property {string[]} folders
 * @property {string[]} splits
 */

/**
 * @typedef {object} Dashboard
 * @property {Partial<Record<ImageState, number>>} states
 * @property {{class_id: number, images: number, boxes: number, masks: number, scribbles: number}[]} classes
 * @property {{user_id: number, name: string, images_done: number, seconds: number}[]} people
 * @property {{day: string, done: number}[]} days
 * @property {number | null} median_seconds
 */

/** @typedef {{task: string, method: string, preset: string, dense_crf: boolean, detector?: string | null}} Recipe */

/**
 * @typedef {object} Job
 * @property {number} id
 * @property {number} project_id
 * @property {keyof typeof import("../pages/jobs.js").JOB_KINDS} kind
 * @property {"queued" | "running" | "done" | "failed" | "cancelled"} state
 * @property {string | null} phase
 * @property {number} progress From 0 to 1.
 * @property {number | null} seconds_left
 * @property {string | null} error
 * @property {string | null} waiting Why the job has not started.
 * @property {number | null} model_id
 * @property {boolean} cancellable
 * @property {any} options By kind. A training's are a `Recipe`.
 * @property {JobResult | null} result
 * @property {string} created_at
 * @property {string | null} started_at
 * @property {string | null} finished_at
 */

/**
 * @typedef {object} JobResult Each kind of job fills in what applies to it.
 * @property {{name: string, size: number}} [file] What it made to download.
 * @property {string} [format]
 * @property {number} [images]
 * @property {number} [models]
 * @property {number} [new_images]
 * @property {number} [labelled] Images whose labels an import wrote.
 * @property {number} [kept] Images on which an import left people's work as it was.
 * @property {number} [export_job_id] The export that follows an import.
 * @property {string[]} [notes] Such as what a format could not hold.
 * @property {string[]} [skipped] The first of the records that were left out, each with its cause.
 * @property {number} [skipped_count]
 */

/**
 * @typedef {object} Preview What an upload holds. It is the result of a job.
 * @property {string} format
 * @property {number} images
 * @property {number} new_images
 * @property {{name: string, count: number, class_id: number | null}[]} classes With the project's class of that name.
 * @property {Record<string, number>} kinds How many images have each kind of label.
 * @property {Record<string, number>} splits
 * @property {number} conflicts How many of its images people have labelled otherwise.
 * @property {string[]} skipped
 * @property {number} skipped_count
 */

/** @typedef {{name: string, description: string, writable: boolean}} Format */

/**
 * @typedef {object} Benchmark What a score of boundaries adds. Every number is from 0 to 1.
 * @property {number} ods The best F at one threshold for all images.
 * @property {number} ois The same, with each image at its own best threshold.
 * @property {number} ap
 * @property {number} threshold That of `ods`.
 * @property {[recall: number, precision: number][]} curve
 */

/**
 * @typedef {object} ObjectScores What a score of separate objects adds.
 * @property {{name: string, meaning: string, mean: number}[]} figures A class has the first as its `score`, and the rest as its `others`.
 * @property {number | null} mean_of_parts Of the first figure.
 * @property {{kind: string, count: number, regained: number}[]} errors
 * @property {string | null} similar What makes two classes similar, if anything does.
 */

/** @typedef {Partial<Benchmark> & {map?: number} & Partial<ObjectScores> & Measure} Score */

/**
 * @typedef {object} Measure
 * @property {string} metric
 * @property {string} measured_against
 * @property {number} images
 * @property {number} mean From 0 to 1.
 * @property {({class_id: number, score: number | null, others?: (number | null)[]} & Partial<Benchmark>)[]} classes
 * @property {{image_id: number, score: number}[]} worst
 */

/**
 * @typedef {object} Model
 * @property {number} id
 * @property {number} project_id
 * @property {number} number Counts from 1 within the project.
 * @property {string} task
 * @property {string} method
 * @property {string} preset
 * @property {boolean} dense_crf
 * @property {string | null} detector
 * @property {{id: number, name: string}[]} classes
 * @property {{images: number | null, seconds: number | null, curves: Record<string, [number, number][]>, scores: Score[], note: string | null, threshold?: number | null}} report An uploaded model has only a note.
 * @property {boolean} promoted
 * @property {boolean} can_roll_back
 * @property {string} created_at
 */

/**
 * @typedef {object} PseudoLabels A project's. All but the counts are null if it has none.
 * @property {number} images
 * @property {number} stale How many of them have had their labels changed since.
 * @property {number | null} job_id
 * @property {string | null} method
 * @property {string | null} preset
 * @property {string | null} created_at
 */

/** @typedef {{text: string, blocking: boolean}} Problem Why the labels cannot teach a method, and what to add. */
/** @typedef {{size: [number, number], counts: string}} Rle COCO's compressed RLE. The size is [height, width]. */
/** @typedef {{width: number, height: number, masks: {class_id: number, name: string, area: number, confidence?: number, rle: Rle}[], rle?: Rle}} Prediction A boundary model's masks are lines, and `rle` has those of all classes. */
/** @typedef {{id: number, class_id: number | null, name: string, score: number, box: [number, number, number, number], area: number, parent_id: number | null, rle: Rle | null}} FoundObject A union of parts has no class, and the task detect no masks. */
/** @typedef {{width: number, height: number, threshold: number, objects: FoundObject[]}} ObjectPrediction */
/** @typedef {{name: string, description: string}} Choice */
/** @typedef {Choice & {presets: string[], detectors: string[], dense_crf: boolean}} Task */
/** @typedef {Choice & {tasks: string[], kinds: string[]}} Method */
/** @typedef {{tasks: Task[], presets: Choice[], detectors: Choice[], methods: Method[]}} Recipes */
/** @typedef {{workers_alive: Record<string, boolean>, note: string | null, problem: string | null}} Status */
/** @typedef {{name: string, queues: string[], device: string, note: string | null, problem: string | null, alive: boolean, job_id: number | null, seen_at: string}} WorkerRecord */
/** @typedef {{version: string, workers: WorkerRecord[], queues: {name: string, waiting: number | null}[], broker_problem: string | null, jobs: Job[]}} System */
/** @typedef {{id: number, at: string, user_name: string | null, action: string, text: string, project_name: string | null, address: string, request_id: string | null}} AuditEvent */
/** @typedef {{id: number, type: string, job_id: number | null, attempts: number, delivered: boolean, outcome: string | null, due_at: string | null, created_at: string}} Delivery */
/** @typedef {{id: number, url: string, project_name: string | null, last_delivery: Delivery | null}} Webhook */

export {};
