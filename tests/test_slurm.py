"""Tests the manual's Slurm job script, with stubs for `jaxrl` and `scontrol`."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs/sweeps.md").read_text()
SCRIPT = re.search(r"```sh\n(#!.*?)```", PAGE, re.DOTALL)[1]
WARNING = getattr(signal, "SIG" + re.search(r"--signal=B:(\w+)@", SCRIPT)[1])
JAXRL = """#!/bin/bash
trap 'sleep 0.2; touch saved; exit {status}' TERM
echo started
for _ in $(seq {tenths}); do sleep 0.1; done
"""


@pytest.mark.parametrize(
    ("number", "status", "expected"),
    [
        (None, 0, (0, [])),
        (WARNING, 130, (0, ["requeued", "saved"])),
        (WARNING, 0, (0, ["saved"])),
        (WARNING, 1, (1, ["saved"])),
        (signal.SIGTERM, 130, (130, ["saved"])),
    ],
    ids=["finishes", "time limit", "finishes at the limit", "fails to save", "scancel"],
)
def test_the_job_requeues_itself_only_at_its_time_limit(tmp_path, number, status, expected):
    (folder := tmp_path / "bin").mkdir()
    jaxrl = JAXRL.format(status=status, tenths=100 if number else 1)
    for name, text in {"jaxrl": jaxrl, "scontrol": "#!/bin/bash\ntouch requeued\n"}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    command = ["bash", "-c", SCRIPT]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        if number:
            job.send_signal(number)
        found = job.wait(timeout=30), sorted(x.name for x in tmp_path.iterdir() if x != folder)
    assert found == expected
