"""The guides' commands, run as printed in one shell, on members whose pods run."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support import objects
from tests.support.kube import write_kubeconfig
from tests.support.programs import ROOT, free_port

GUIDES = ROOT / "docs" / "guides"
AFTER_THE_FIRST_HOUR = ("onboard-an-app.md", "upgrade-a-cluster.md", "gate-a-pull-request.md", "share-a-fleet.md")
INSTALLING = "python3 -m venv"
"""Begins the one block that is left out. test_installing.py installs the product."""
NEXT_STEP = "--- next step ---"


def steps(text):
    """Each block of commands, with the lines that the guide shows as its output."""
    found = re.findall(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", text, re.DOTALL)
    return [(commands, shown.splitlines()) for commands, shown in found if not commands.startswith(INSTALLING)]


def is_among(shown, output):
    """The width of columns does not matter, and an ellipsis stands for anything."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("…"))
    return any(re.fullmatch(pattern, " ".join(line.split())) for line in output.splitlines())


def run_in_one_shell(script, folder, environment):
    """All that it prints. The first command that fails ends it, and whatever it has started ends with it."""
    with (folder / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", script],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = shell.wait(timeout=400)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    printed = (folder / "output").read_text()
    assert status == 0, printed
    return printed


def test_each_guide_gives_what_it_shows(running_fleet, tmp_path):
    assert {path.name for path in GUIDES.iterdir()} == {"first-hour.md", *AFTER_THE_FIRST_HOUR}
    members = dict(zip(("east", "west"), running_fleet.take(2), strict=True))
    for member in members.values():
        member.create(objects.node("n1", 4))
    contexts = {name: (each.cluster_entry, {"token": each.admin_token}) for name, each in members.items()}
    (tmp_path / "config").symlink_to(ROOT / "config")
    address = f"127.0.0.1:{free_port()}"
    environment = os.environ | {
        "HOME": str(tmp_path),
        "KUBECONFIG": str(write_kubeconfig(tmp_path / "kubeconfig", contexts)),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PLACEMENT_LISTEN": address,
    }

    *first_hour, cleaning_up = steps((GUIDES / "first-hour.md").read_text())
    later = [step for name in AFTER_THE_FIRST_HOUR for step in steps((GUIDES / name).read_text())]
    all_steps = [*first_hour, *later, cleaning_up]
    script = f"echo '{NEXT_STEP}'\n".join(commands for commands, _ in all_steps).replace("127.0.0.1:8080", address)
    outputs = run_in_one_shell(script, tmp_path, environment).split(NEXT_STEP)

    for (commands, shown), output in zip(all_steps, outputs, strict=True):
        assert [line for line in shown if not is_among(line, output)] == [], f"{commands}\n{output}"
    assert not (tmp_path / "tour").exists()
