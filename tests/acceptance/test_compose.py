import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support import require

SECRETS = {"NEUROGSP_API_KEY": "k", "REDIS_PASSWORD": "r", "POSTGRES_PASSWORD": "p"}


def compose_config(folder, secrets):
    require(shutil.which("docker-compose"), "docker-compose is not installed")
    shutil.copy(Path(__file__).parents[2] / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in secrets.items()))
    options = {"cwd": folder, "env": {"PATH": os.environ["PATH"]}, "text": True}
    return subprocess.run(["docker-compose", "config"], capture_output=True, **options)


def test_only_the_api_is_published_and_redis_is_durable_and_guarded(tmp_path):
    config = compose_config(tmp_path, SECRETS)
    assert config.returncode == 0, config.stderr
    services = yaml.safe_load(config.stdout)["services"]
    assert set(services) == {"api", "worker", "redis", "postgres"}
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert "127.0.0.1" in str(services["api"]["ports"])
    assert services["redis"]["command"][1:] == ["--appendonly", "yes", "--requirepass", "r"]
    assert services["api"]["volumes"] == services["worker"]["volumes"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(tmp_path, missing):
    config = compose_config(
        tmp_path, {name: value for name, value in SECRETS.items() if name != missing}
    )
    assert config.returncode != 0
    assert "set it in .env" in config.stderr
