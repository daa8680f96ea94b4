"""A real `fitline serve` on a free port of this machine."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serving(*words, **environment):
    """The process and its address."""
    command = [Path(sys.executable).with_name("fitline"), "serve", "--port", "0", "--no-browser"]
    environment = os.environ | {"LANGUAGE": "en"} | environment
    with subprocess.Popen(
        [*command, *map(str, words)], stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            yield process, process.stdout.readline().strip().rstrip("/")
        finally:
            process.terminate()
