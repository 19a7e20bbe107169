"""The tutorial's commands, run as they are printed, with a small allowance to be quick."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from support.sites import wait_for

from .test_doc_examples import BLOCK, ROOT
from .test_example import serving


def test_the_tutorial(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"env": {**os.environ, "PATH": path}, "text": True, "stderr": subprocess.STDOUT}
    project, printed = tmp_path / "tour", []
    with serving() as site:
        text = (ROOT / "docs/tutorial.md").read_text().replace("http://127.0.0.1:8000/", site.url)
        for _, language, block in BLOCK.findall(text)[1:]:  # the first installs, and serves
            if language == "python":
                name = "spiders/pages.py" if "class " in block else "settings.py"
                with (project / "tour" / name).open("a") as file:
                    file.write(block + "SMART_DEDUP_ALLOWANCE = 50\n" * ("ADDONS" in block))
            elif "SMART_DEDUP_RATE" in block:  # the crawl that the reader kills
                before = site.served.total()
                with subprocess.Popen(shlex.split(block), cwd=project, **options) as doomed:
                    wait_for(lambda least=before + 8: site.served.total() > least)
                    doomed.send_signal(signal.SIGKILL)
            else:
                folder = project if project.exists() else tmp_path
                printed.append(
                    subprocess.check_output(["bash", "-ec", block], cwd=folder, **options)
                )
    _, stock, ours, asked, resumed = printed
    few, every = (int(re.search(r"(\d+) products.jsonl\n$", one)[1]) for one in (stock, ours))
    assert few < 45 and every == 60
    assert "stayed parked" in ours and "has a trap" in ours
    assert "repeated_segments" in asked and "SMART_DEDUP_ALLOW" in asked
    assert "Did I get everything?" in (project / "report.html").read_text()
    assert "Resuming crawl" in resumed
    assert len(json.loads((project / "products.json").read_text())) == 60
