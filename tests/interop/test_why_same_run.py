"""`why` takes the default Prometheus's word only for the very run that it was asked about."""

import json
import subprocess

from harness import BINARY, Prometheus, eventually

ROWS = "step,loss\n1,{}\n2,{}\n"


def why(path):
    command = [BINARY, "why", "--rounds.file", path]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_file_of_the_same_name_in_another_folder_is_another_run(lab):
    known, other = (lab.folder / name / "metrics.csv" for name in "AB")
    for path, losses in ((known, (3, 2)), (other, (5, 4))):
        path.parent.mkdir()
        path.write_text(ROWS.format(*losses))
    url = lab.swarmscope("--rounds.file", known, "--no-collector.gpu", "--no-collector.host")
    folder = lab.shipped_prometheus_folder()
    (folder / "targets/hub.json").write_text(
        json.dumps([{"targets": [url.removeprefix("http://")]}])
    )
    config, data = (
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={lab.folder}/data",
    )
    lab.start("prometheus", config, data, "--web.listen-address=127.0.0.1:9090")
    eventually(lambda: Prometheus(9090).table("swarmscope_run_value", "metric"))

    # Only an answer from Prometheus speaks of the run's energy.
    eventually(lambda: "Its energy" in why(known).stdout)
    assert "need a Prometheus" in why(other).stdout
    missing = why(lab.folder / "C/metrics.csv")
    assert (missing.returncode, missing.stdout) == (1, "")
