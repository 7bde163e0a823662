import json
import subprocess
import sys

from home import LIGHT

import ndl


def needle(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "ndl", *arguments], capture_output=True, check=False
    )


def test_the_module_is_the_program(model):
    assert needle("--version").stdout.startswith(f"needle {ndl.__version__}\n".encode())
    done = needle("generate", "--model", "demo", "--prompt", LIGHT, "--json")
    assert json.loads(done.stdout)["logprobs"] == model.ask(LIGHT).envelope["logprobs"]
    assert (
        needle("generate", "--model", "demo", "--prompt", "dim the hall light to 150%").returncode
        == 3
    )
