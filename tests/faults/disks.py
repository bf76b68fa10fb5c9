"""A small disk to fill: a tmpfs on a new folder."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

MEGABYTES = 250


class Disk:
    """A plain folder where this user may not mount, and then it cannot be filled."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="twoclicks-disk-"))
        self.folder.chmod(0o755)  # PostgreSQL runs as another user.
        self._ballast = self.folder / "ballast"
        mount = ["mount", "-t", "tmpfs", "-o", f"size={MEGABYTES}m,mode=755", "tmpfs", self.folder]
        self.is_small = sys.platform == "linux" and not subprocess.run(mount, capture_output=True).returncode

    def fill(self):
        """To the last block, while others write and delete."""
        assert self.is_small, "This would fill the machine's own disk."
        with self._ballast.open("ab") as ballast:
            size = shutil.disk_usage(self.folder).free
            while size:
                try:
                    os.posix_fallocate(ballast.fileno(), self._ballast.stat().st_size, size)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    size //= 2

    def free(self):
        with suppress(FileNotFoundError):
            self._ballast.unlink()

    def close(self):
        if self.is_small:
            subprocess.run(["umount", "--lazy", self.folder], check=True)
        shutil.rmtree(self.folder)
