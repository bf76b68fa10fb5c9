"""Python imports this at start, in each process that has this folder on its PYTHONPATH.

It shortens waits and fits, so that a fault test needs minutes and the product needs no option for that.
"""

import sys
from datetime import timedelta
from importlib.machinery import PathFinder

CONSTANTS = {
    "twoclicks_core.workers": {"HEARTBEAT_SECONDS": 0.5, "SILENCE": timedelta(seconds=3)},
    "twoclicks_worker.process": {"JOB_PRIORITY": 0},  # Or restarts would leave the jobs no time.
    "twoclicks_worker.pipeline.training": {"CLASSIFIER_STEPS": (60, 60), "REFINER_STEPS": (20, 20)},
}


class Finder:
    """Sets a module's constants as it is imported. Most processes never need the one that brings in torch."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name not in CONSTANTS:
            return None
        spec = PathFinder.find_spec(name, path, target)
        execute = spec.loader.exec_module

        def exec_module(module):
            execute(module)
            for constant, value in CONSTANTS[name].items():
                assert hasattr(module, constant), f"{name} no longer has {constant}."
                setattr(module, constant, value)

        spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, Finder)
