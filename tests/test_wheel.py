import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_source_file_with_the_page_and_the_migrations(tmp_path):
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(command, check=True)
    with ZipFile(*tmp_path.glob("*.whl")) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    sources = {
        path.relative_to(ROOT / folder).as_posix()
        for folder in ("client", "core", "frontend", "migrations", "server", "worker")
        for path in (ROOT / folder).glob("twoclicks*/**/*")
        if path.is_file() and not path.name.startswith(".") and "__pycache__" not in path.parts
    }
    assert {"twoclicks_frontend/index.html", "twoclicks_migrations/env.py"} < packed == sources
