"""AMD and Jetson file trees and dcgm-exporter's names, on a real Prometheus."""

import json
import runpy
import uuid
from types import SimpleNamespace

import dashboards
from harness import RIGS, ROOT, eventually, settles

PANELS = ("GPUs", "Utilisation", "Temperature", "Power", "Graphics clock", "GPUs throttled")
# The families that dcgm-exporter's own dashboard draws, each by instance and gpu.
DCGM_PANELS = "DEV_GPU_TEMP DEV_POWER_USAGE DEV_SM_CLOCK DEV_GPU_UTIL DEV_FB_USED"
DCGM_PANELS += " PROF_PIPE_TENSOR_ACTIVE"


def make_tree(top, name):
    folder = top
    for line in (RIGS / name).read_text().splitlines():
        if line.startswith("["):
            folder = top / line.strip("[]")
        elif line and not line.startswith("#"):
            file, kind, content = line.split(" ", 2)
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            if kind == "->":
                (folder / file).symlink_to(top / content)
            else:
                (folder / file).write_text(content.replace(r"\n", "\n").replace(r"\0", "\0"))
    return top


def test_dashboards_and_rules_work_for_amd_jetson_and_dcgm_names(lab):
    urls = [
        lab.swarmscope("--path.sysfs", make_tree(lab.folder / name, f"{name}.tree"))
        for name in ("amd", "jetson")
    ]
    urls.append(lab.swarmscope("--gpu.dcgm-names", env=lab.gpus()))
    amd, jetson, nvidia = targets = [url.removeprefix("http://") for url in urls]
    folder = lab.shipped_prometheus_folder()
    (folder / "targets/nodes.json").write_text(json.dumps([{"targets": targets}]))
    prometheus = lab.prometheus(folder)

    def empty(instance, *titles):
        panels = dashboards.titled("gpus", *titles)
        return dashboards.empty_queries(prometheus, panels, instance=instance)

    eventually(lambda: not empty(amd, *PANELS, "Memory full", "Processes", "Memory errors"))
    eventually(lambda: not empty(jetson, *set(PANELS) - {"Power"}, "Power rails"))
    watts = 'swarmscope:gpu:power_watts{uuid=~"GPU-(1111|3333).*"}'
    eventually(lambda: sorted(prometheus.table(watts, "uuid").values()) == [250, 745])
    alerts = f'ALERTS{{instance="{amd}", gpu="1"}}'
    settles(lambda: {"GpuHot", "GpuUncorrectedEcc"} <= {*prometheus.table(alerts, "alertname")})
    for name in DCGM_PANELS.split():
        query = f'DCGM_FI_{name}{{instance=~"{nvidia}", gpu=~".*"}}'
        eventually(lambda query=query: len(prometheus.table(query, "gpu")) == 8)


def test_the_probe_names_a_gpu_as_the_exporter_does():
    module = runpy.run_path(ROOT / "python/probe/swarmscope_probe/pytorch/gpu_id.py")
    named = module["exporter_uuid"]
    digits = uuid.UUID(bytes=b"1111aaaa2222bbbb")
    assert named(SimpleNamespace(uuid=digits), "6.2") == "GPU-1111aaaa2222bbbb"
    assert named(SimpleNamespace(uuid=uuid.UUID(bytes=b"XX" + bytes(14))), "6.2") == ""
    assert named(SimpleNamespace(uuid=digits, is_integrated=1, major=8), None) == ""
    assert named(SimpleNamespace(uuid=digits, is_integrated=0), None) == f"GPU-{digits}"
