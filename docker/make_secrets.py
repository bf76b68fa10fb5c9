"""Makes the passwords of the compose file's servers, once, and the settings that hold them."""

import secrets
import sys
from pathlib import Path

from twoclicks_core.blobs import FolderStore


def make_secrets(folder: Path) -> None:
    files = FolderStore(folder)

    def password(name: str) -> str:
        if not files.exists(name):
            files.put(name, secrets.token_hex(24).encode())
        return files.file(name).read_text().strip()

    postgres, redis = password("postgres_password"), password("redis_password")
    password("twoclicks_metrics_token")
    files.put("twoclicks_database_url", f"postgresql://twoclicks:{postgres}@postgres/twoclicks".encode())
    files.put("twoclicks_broker_url", f"redis://:{redis}@redis".encode())
    files.put("redis.conf", f'requirepass {redis}\nsave ""\n'.encode())


if __name__ == "__main__":
    make_secrets(Path(sys.argv[1]))
