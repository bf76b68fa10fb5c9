"""One worker process, as `twoclicks serve` and `twoclicks worker` start it."""

import argparse

from twoclicks_worker.process import BACKGROUND_PRIORITY, set_up_process


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m twoclicks_worker", description="To run workers, use `twoclicks worker`."
    )
    parser.add_argument("queue", choices=["interactive", "background", "long"])
    parser.add_argument("--name", required=True, help="one that no other live worker has")
    parser.add_argument("--folder", required=True, help="the data folder's id")
    parser.add_argument("--tasks", default="twoclicks_worker.tasks", help="the module that holds the tasks")
    arguments = parser.parse_args()
    # The long worker only watches over its jobs' processes, which lower their own priority.
    priority = BACKGROUND_PRIORITY if arguments.queue == "background" else None
    set_up_process(arguments.queue, priority=priority, supervised=True)

    from twoclicks_worker.app import run_worker  # Only now, as imports may start threads.

    run_worker(arguments.queue, arguments.name, arguments.folder, arguments.tasks)


if __name__ == "__main__":
    main()
