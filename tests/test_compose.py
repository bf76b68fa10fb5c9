"""What can be told of the compose file with no container engine."""

import re
import runpy
from pathlib import Path

import pytest
import yaml

from twoclicks.cli import build_parser
from twoclicks_core.errors import InputError
from twoclicks_core.settings import Settings, load_settings

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
make_secrets = runpy.run_path(str(ROOT / "docker" / "make_secrets.py"))["make_secrets"]


def test_only_the_web_port_is_published_and_only_to_this_machine():
    ports = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert ports == {"server": ["${PUBLISH:-127.0.0.1:8000}:8000"]}


def test_its_commands_and_settings_exist():
    lasting = [service for service in SERVICES.values() if "restart" in service]
    lines = [
        line for service in lasting for line in (service.get("command"), service["healthcheck"]["test"][1:])
    ]
    commands = {
        build_parser().parse_args(line[1:]).command for line in lines if line and line[0] == "twoclicks"
    }
    assert commands == {"serve", "worker", "doctor"}
    text = (ROOT / "docker-compose.yml").read_text() + (ROOT / "Dockerfile").read_text()
    assert {name.lower() for name in re.findall(r"TWOCLICKS_(\w+)", text)} <= {
        *Settings.model_fields,
        "secrets",
    }


def test_secrets_are_made_once_and_reach_the_settings(tmp_path, monkeypatch):
    for folder in "ours", "theirs":
        make_secrets(tmp_path / folder)
    password = (tmp_path / "ours" / "postgres_password").read_text()
    assert password != (tmp_path / "theirs" / "postgres_password").read_text()
    make_secrets(tmp_path / "ours")
    monkeypatch.setenv("TWOCLICKS_SECRETS", str(tmp_path / "ours"))
    settings = load_settings()
    assert settings.database_url == f"postgresql://twoclicks:{password}@postgres/twoclicks"
    required = re.search(r"requirepass (\w{32,})", (tmp_path / "ours" / "redis.conf").read_text())[1]
    assert settings.broker_url == f"redis://:{required}@redis"


def test_a_bad_address_is_not_echoed_with_its_password():
    with pytest.raises(InputError, match=r"'s3://\.\.\.@bucket' cannot be used"):
        load_settings(storage="s3://key:hunter/2@bucket")
