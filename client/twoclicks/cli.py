"""The `twoclicks` command. Each subcommand's code is imported only when it runs, so that help is instant."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from twoclicks_core.errors import UserError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="twoclicks", description="Draw boxes, get a served segmentation model.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        """The command runs the function `name` of `twoclicks.commands.<module>`."""
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(module=module)
        return command

    serve = add("serve", "service", "Run the page, the REST API and the workers.")
    token = add("token", "service", "Print an admin's API token, making the first admin if need be.")
    for command in serve, token:
        command.add_argument("--data", type=Path, metavar="DIR", help="the folder for projects, images and models")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="the port (default: %(default)s)")
    serve.add_argument("--url", metavar="PUBLIC_URL", help="where people reach the service, if not at this address")
    return parser


def main() -> None:
    arguments = vars(build_parser().parse_args())
    command, module = arguments.pop("command"), arguments.pop("module")
    try:
        getattr(import_module(f"twoclicks.commands.{module}"), command)(**arguments)
    except UserError as error:
        sys.exit(f"twoclicks: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
