"""The `twoclicks` command. Each subcommand's code is imported only when it runs, so that help is instant."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from twoclicks_core.errors import UserError
from twoclicks_core.formats.catalog import FORMATS, WRITABLE
from twoclicks_core.reply_forms import FORMS

_FROM = f"the input's format, if several fit: {', '.join(FORMATS)}"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="twoclicks", description="Draw boxes, scribbles or tags, and get a served segmentation model."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        """The command runs the function `name` of `twoclicks.commands.<module>`."""
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(module=module)
        return command

    serve = add("serve", "service", "Run the page, the REST API and the workers.")
    token = add("token", "service", "Print an admin's API token, making the first admin if need be.")
    adding = add(
        "add", "adding", "Add a folder or zip on this machine to a project: images, or any data set."
    )
    adding.add_argument("folder", type=Path, metavar="FOLDER", help="a folder or zip")
    adding.add_argument("--project", required=True, metavar="NAME", help="made if there is none")
    adding.add_argument("--from", dest="format", choices=FORMATS, metavar="F", help=_FROM)
    adding.add_argument(
        "--replace", action="store_true", help="replace labels that differ; they stay in the history"
    )
    worker = add("worker", "worker", "Run workers that join a service from any machine.")
    worker.add_argument(
        "--queues", default="interactive,background,long", metavar="Q", help="default: %(default)s"
    )
    worker.add_argument("--device", metavar="D", help="auto (the default), cpu, cuda or cuda:N")
    worker.add_argument("--threads", type=int, metavar="N", help="the cores to use (default: all)")
    backup = add("backup", "backups", "Copy the database, images and models, even while the service runs.")
    backup.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, or an earlier backup"
    )
    restore = add("restore", "backups", "Put a backup into a service, on this machine or another.")
    restore.add_argument("source", type=Path, metavar="BACKUP", help="what backup wrote")
    restore.add_argument(
        "--replace", action="store_true", help="replace the projects and accounts that the service has"
    )
    doctor = add("doctor", "doctor", "Check the database, broker, storage, workers, weights and device.")
    doctor.add_argument("parts", nargs="*", metavar="PART", help="check only these, such as database")
    doctor.add_argument("--fetch", action="store_true", help="download any weights that are missing")
    for command in serve, token, adding, worker, backup, restore, doctor:
        command.add_argument(
            "--data", type=Path, metavar="DIR", help="the folder for projects, images and models"
        )
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="the port (default: %(default)s)")
    serve.add_argument(
        "--url", metavar="PUBLIC_URL", help="where people reach the service, if not at this address"
    )
    serve.add_argument(
        "--no-workers", dest="workers", action="store_false", help="leave the work to `twoclicks worker`"
    )

    masks = add("masks", "masks", "Turn a data set's boxes, scribbles or tags into masks.")
    train = add("train", "models", "Train a model on a data set's labels.")
    convert = add("convert", "convert", "Write a data set in another format.")
    for command in masks, train, convert:
        command.add_argument(
            "dataset", type=Path, metavar="DATASET", help="a folder or zip of images and labels"
        )
        command.add_argument("--from", dest="source_format", choices=FORMATS, metavar="F", help=_FROM)
        command.add_argument("--labels", metavar="KINDS", help="read only these, such as boxes,scribbles")
        command.add_argument("--split", metavar="S", help="read only the images of this split")
        command.add_argument("--skip-bad", action="store_true", help="leave out wrong records, and go on")
    for command in masks, convert:
        command.add_argument("--no-images", dest="images", action="store_false", help="write only the labels")
    convert.add_argument("--format", choices=WRITABLE, required=True, help="the format to write")
    for command in masks, train:
        command.add_argument("--method", metavar="M", help="default: auto, the best for the labels at hand")
        command.add_argument("--preset", metavar="P", help="fast (the default), accurate or finetune")
        command.add_argument("--dense-crf", action="store_true", help="refine outlines with a DenseCRF")
    masks.add_argument("--format", choices=WRITABLE, default="voc", help="default: %(default)s")
    train.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the file to write")
    train.add_argument("--seed", type=_whole_number, default=0, metavar="N", help="default: %(default)s")
    train.add_argument("--detector", metavar="D", help="for boundaries: network (the default) or forest")

    predict = add("predict", "predict", "Write a model's masks, boundaries or objects for some images.")
    predict.add_argument("model", type=Path, metavar="MODEL", help="a file that train wrote")
    predict.add_argument("images", type=Path, metavar="IMAGES", help="an image, or a folder or zip of them")
    predict.add_argument(
        "--format",
        choices=[*FORMS, "coco"],
        help="default: png, or for objects coco, which is one results.json; svg is for boundaries",
    )
    predict.add_argument(
        "--csv",
        action="store_true",
        help="also write areas.csv, with each image's area and count by class, and for objects objects.csv",
    )
    predict.add_argument(
        "--threshold",
        type=float,
        metavar="T",
        help="the least score of an object, or strength of a polyline (default: the model's own)",
    )
    for command in masks, predict, convert:
        command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")

    onnx = add("onnx", "onnx", "Write a semantic model as one ONNX file.")
    onnx.add_argument("model", type=Path, metavar="MODEL", help="a file that train wrote")
    onnx.add_argument("--out", type=Path, required=True, metavar="FILE", help="the file to write")

    evaluate = add("evaluate", "scores", "Score predictions against true masks, boundaries or objects.")
    evaluate.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="what predict or masks wrote")
    evaluate.add_argument("truth", type=Path, metavar="TRUTH", help="a data set, or a folder of index PNGs")
    evaluate.add_argument("--split", metavar="S", help="score only the images of this split")
    evaluate.add_argument(
        "--thresholds",
        type=_whole_number,
        default=99,
        metavar="N",
        help="for boundaries (default: %(default)s)",
    )
    evaluate.add_argument(
        "--tolerance",
        type=float,
        metavar="SHARE",
        help="how far a boundary may be off, as a share of the diagonal",
    )
    evaluate.add_argument(
        "--plot", type=Path, metavar="SVG", help="draw the boundaries' precision and recall"
    )
    evaluate.add_argument(
        "--ignore-difficult", action="store_true", help="leave out the objects that VOC marks as difficult"
    )
    for command in train, evaluate:
        command.add_argument(
            "--task",
            default="semantic",
            metavar="T",
            help="semantic (the default), instance, detect, parts, boundary or edges",
        )
    return parser


def _whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**63:
        raise argparse.ArgumentTypeError("give a whole number, 0 or more")
    return int(text)


def main() -> None:
    arguments = vars(build_parser().parse_args())
    command, module = arguments.pop("command"), arguments.pop("module")
    try:
        getattr(import_module(f"twoclicks.commands.{module}"), command)(**arguments)
    except UserError as error:
        sys.exit(f"twoclicks: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"twoclicks: {error.filename}: {error.strerror}. Check the path and who may use it.")
    except KeyboardInterrupt:
        sys.exit(130)
