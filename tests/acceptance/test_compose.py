import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support import require

SECRETS = {"NEUROGSP_API_KEY": "k", "REDIS_PASSWORD": "r", "POSTGRES_PASSWORD": "p"}


def compose_config(env):
    require(shutil.which("docker-compose"), "docker-compose is not installed")
    file = Path(__file__).parents[2] / "docker-compose.yml"
    command = ["docker-compose", "--env-file", os.devnull, "--file", file, "config"]
    return subprocess.run(
        command, env={"PATH": os.environ["PATH"]} | env, capture_output=True, text=True
    )


def test_only_the_api_is_published_and_redis_is_durable_and_guarded():
    config = compose_config(SECRETS)
    assert config.returncode == 0, config.stderr
    services = yaml.safe_load(config.stdout)["services"]
    assert set(services) == {"api", "worker", "redis", "postgres"}
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert "127.0.0.1" in str(services["api"]["ports"])
    assert services["redis"]["command"][1:] == ["--appendonly", "yes", "--requirepass", "r"]
    assert services["api"]["volumes"] == services["worker"]["volumes"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    config = compose_config({name: value for name, value in SECRETS.items() if name != missing})
    assert config.returncode != 0
    assert "set it in .env" in config.stderr
