"""Each hardware fault raises its one alert: in promtool, and live through to a receiver."""

import http.server
import json
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from cluster import named
from harness import CURRENT_BIN, ROOT, eventually, eventually_passes, free_port, hurry

CRITICAL, WARNING = "critical operator", "warning operator"
ALERTS = {
    "gpu_lost": f"GpuLost {CRITICAL}",
    "gpus_missing": f"GpusMissing {CRITICAL}",
    "gpu_driver_down": f"GpuDriverDown {CRITICAL}",
    "gpu_denied": f"GpuAccessDenied {WARNING}",
    "gpus_released": f"GpusReleased {WARNING}",
    "gpu_xid_hardware": f"GpuXidError {CRITICAL}",
    "gpu_xid_program": "GpuXidError warning user",
    "gpu_xid": f"GpuXidError {WARNING}",
    "gpu_xid_notice": "GpuXidError info operator",
    "gpu_uncorrected_ecc": f"GpuUncorrectedEcc {CRITICAL}",
    "gpu_remap_failed": f"GpuRowRemapFailed {CRITICAL}",
    "gpu_remap_pending": f"GpuRowRemapPending {WARNING}",
    "gpu_memory_worn_out": f"GpuMemoryWornOut {CRITICAL}",
    "gpu_fabric_down": f"GpuFabricDown {CRITICAL}",
    "gpu_switch_error": f"GpuSwitchError {CRITICAL}",
    "gpu_switch_notice": "GpuSwitchError info operator",
    "gpu_recovery_action": f"GpuNeedsRecovery {CRITICAL}",
    "gpu_ecc_off": f"GpuEccOff {WARNING}",
    "gpu_hot": f"GpuHot {WARNING}",
    "gpu_memory_hot": f"GpuMemoryHot {WARNING}",
    "gpu_power_brake": f"GpuPowerBrake {WARNING}",
    "gpu_nvlinks_down": f"GpuNvlinksDown {CRITICAL}",
    "gpu_pcie_narrow": f"GpuPcieNarrow {WARNING}",
    "mount_hung": f"MountHung {CRITICAL}",
    "no_inodes": f"InodesExhausted {CRITICAL}",
    "remounted_read_only": f"FilesystemReadOnly {CRITICAL}",
    "oom_kill": "HostOomKill warning user",
    "infiniband_down": f"InfinibandPortDown {CRITICAL}",
    "infiniband_slow": f"InfinibandPortSlow {WARNING}",
    "infiniband_flapping": f"InfinibandPortFlapping {WARNING}",
}
LABELS = ("alertname", "severity", "audience")
FIRING = f'count by (instance, {", ".join(LABELS)}) (ALERTS{{alertstate="firing"}})'
ALWAYS = "1x60"
both_versions = pytest.mark.parametrize(
    "promtool", ["promtool", CURRENT_BIN / "promtool"], ids=["2", "3"]
)


def check_firing(promtool, folder, nodes, expected_by_minute):
    """`nodes` has each node's series, and each expectation the fault of each node that alerts."""
    series = []
    for node, own in nodes.items():
        info = f'swarmscope_machine_info{{machine="{node}",nodename="{node}"}}'
        for selector, values in {"up": ALWAYS, info: ALWAYS, **own}.items():
            name, _, labels = selector.rstrip("}").partition("{")
            selector = f'{name}{{job="swarmscope",instance="{node}",{labels}}}'
            series.append({"series": selector, "values": values})

    def sample(node, fault):
        pairs = zip(LABELS, ALERTS[fault].split(), strict=True)
        labels = "".join(f',{label}="{value}"' for label, value in pairs)
        return {"labels": f'{{instance="{node}"{labels}}}', "value": 1}

    checks = [
        {
            "expr": FIRING,
            "eval_time": f"{minute}m",
            "exp_samples": [sample(*pair) for pair in faults.items()],
        }
        for minute, faults in expected_by_minute.items()
    ]
    cases = {
        "rule_files": [str(file) for file in sorted((ROOT / "prometheus/rules").glob("*.yml"))],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": checks}],
    }
    (folder / "cases.yml").write_text(json.dumps(cases))
    subprocess.run([promtool, "test", "rules", folder / "cases.yml"], check=True)


@both_versions
def test_each_fault_raises_its_one_alert(promtool, tmp_path):
    rules = (ROOT / "prometheus/rules/hardware.yml").read_text()
    assert set(re.findall(r"fault: (\w+)", rules)) == set(ALERTS)
    nodes = {
        fault: {
            "swarmscope_hardware_faults": ALWAYS,
            f'swarmscope_hardware_fault{{fault="{fault}"}}': "_x5 1x40 stale",
        }
        for fault in ALERTS
    }
    nodes["gpu_lost"]['swarmscope_source_up{source="gpu"}'] = "1x4 0x40 1x9"
    check_firing(promtool, tmp_path, nodes, {4: {}, 40: {one: one for one in ALERTS}, 50: {}})


@both_versions
def test_a_node_is_compared_with_its_past(promtool, tmp_path):
    def restarted(seen, **others):
        return {
            "swarmscope_hardware_faults": ALWAYS,
            "swarmscope_gpus_seen": f"8x9 {seen}",
            **{selector: values for selector, values in others.values()},
        }

    down = 'swarmscope_gpu_driver_status{status="driver_not_loaded"}'
    nodes = {
        "seven": restarted("stale 7x49"),
        "mended": restarted("stale 7x19 8x29"),
        "no-library": restarted("stale"),
        "no-driver": restarted(
            "0x50",
            status=(down, "_x10 1x50"),
            source=('swarmscope_source_up{source="gpu"}', "1x9 0x50"),
        ),
        "whole": restarted("stale stale 8x48"),
        "declared": restarted("stale 7x49", expected=("swarmscope_gpus_expected", "_x11 7x49")),
        "replaced": restarted(
            "stale 4x49",
            old=('swarmscope_machine_info{machine="replaced",nodename="replaced"}', "1x9 stale"),
            new=('swarmscope_machine_info{machine="new",nodename="new"}', "_x11 1x49"),
        ),
    }
    lasting = {"seven": "gpus_missing", "no-library": "gpus_missing"}
    lasting["no-driver"] = "gpu_driver_down"
    expected = {9: {}, 25: {**lasting, "mended": "gpus_missing"}, 55: lasting}
    check_firing(promtool, tmp_path, nodes, expected)


DAMAGE = {
    "gpu_lost": "fault = gpu_lost",
    "gpu_xid_hardware": "xid = 79",
    "gpu_xid_program": "xid = 31",
    "gpu_uncorrected_ecc": "ecc_dbe_volatile = 2",
    "gpu_remap_failed": "remap_failed = 1",
    "gpu_remap_pending": "remap_pending = 1",
    "gpu_recovery_action": "recovery_action = 2",
    "gpu_ecc_off": "ecc_mode = 0",
    "gpu_hot": "temp = 90",
    "gpu_memory_hot": "mem_temp = 96",
    "gpu_power_brake": "throttle = 0x80",
    "gpu_nvlinks_down": "nvlink_up.3 = 0",
    "gpu_pcie_narrow": "pcie_width = 4",
}
AFTER_A_RESTART = {"gpus_missing": "count = 7", "gpu_driver_down": "init = driver_not_loaded"}
SPINNING = "[all]\nutil = 100\nmem_util = 0\npower_mw = 120000\ngpm.5 = 0\n"


def start_alertmanager(lab):
    """The shipped example, with webhooks as receivers. Returns its address and its messages."""
    messages = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    hook = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    webhook = f"webhook_configs: [{{url: 'http://127.0.0.1:{hook.server_port}'}}]"
    text = (ROOT / "prometheus/alertmanager.yml").read_text()
    text = re.sub(r"- name: \w+", rf"\g<0>\n    {webhook}", text)
    config, address = lab.folder / "alertmanager.yml", f"127.0.0.1:{free_port()}"
    config.write_text(text.replace("group_wait: 1m", "group_wait: 1s\n  group_interval: 1s"))
    lab.start(
        "prometheus-alertmanager",
        *(f"--config.file={config}", f"--storage.path={lab.folder}/alertmanager"),
        *(f"--web.listen-address={address}", "--cluster.listen-address="),
    )
    return address, messages


@pytest.mark.long
def test_gpu_faults_reach_their_receivers(lab):
    nodes = {}

    def start(name, state, port):
        gpus = lab.gpus(state, name)
        flags = ("--no-collector.host", "--no-collector.jobs")
        lab.swarmscope(*flags, env=gpus, wrapper=named(name.replace("_", "-")), port=port)
        nodes[name] = (port, lab.processes[-1], Path(gpus["FAKE_NVML_STATE"]))

    for name in ("damaged", "healthy", "spinning", "gpus_released", *AFTER_A_RESTART):
        start(name, SPINNING * (name == "spinning"), 21900 if name == "healthy" else free_port())
    folder = lab.shipped_prometheus_folder()
    for rules in ("alerts", "hardware"):
        hurry(folder / f"rules/{rules}.yml", 2 if rules == "alerts" else 1)
    groups = [
        {"targets": [f"127.0.0.1:{port}"], "labels": {"instance": name}}
        for name, (port, *_) in nodes.items()
    ]
    (folder / "targets/nodes.json").write_text(json.dumps(groups))
    alertmanager, messages = start_alertmanager(lab)
    with (folder / "prometheus.yml").open("a") as config:
        config.write(
            f"alerting: {{alertmanagers: [static_configs: [targets: ['{alertmanager}']]]}}"
        )
    prometheus = lab.prometheus(folder, program=CURRENT_BIN / "prometheus")
    eventually(
        lambda: set(nodes) <= set(prometheus.table("swarmscope:instance:most_gpus", "instance"))
    )

    nodes["gpus_released"][1].send_signal(signal.SIGUSR1)
    for name, state in AFTER_A_RESTART.items():
        port, process, _ = nodes[name]
        process.kill()
        process.wait()
        start(name, f"[system]\n{state}\n", port)
    # The lost GPU has no other fault. The others have up to two each.
    places = {fault: (number + 1) // 2 for number, fault in enumerate(DAMAGE)}
    places["gpu_xid_program"] = 7
    with nodes["damaged"][2].open("a") as state:
        state.write("".join(f"[gpu {places[fault]}]\n{DAMAGE[fault]}\n" for fault in DAMAGE))

    expected = {("damaged", str(gpu), *ALERTS[fault].split()) for fault, gpu in places.items()}
    expected |= {(one, None, *ALERTS[one].split()) for one in ("gpus_released", *AFTER_A_RESTART)}
    expected.add(("spinning", None, "GpuLikelyHung", "warning", "user"))

    def all_fire():
        firing = prometheus.table('ALERTS{alertstate="firing"}', "instance", "gpu", *LABELS)
        assert set(firing) == expected
        latest = {
            message["receiver"]: {
                alert["labels"].get("fault")
                for alert in message["alerts"]
                if alert["status"] == "firing"
            }
            for message in list(messages)
            if message["groupLabels"] == {"instance": "damaged"}
        }
        assert latest == {
            receiver: {fault for fault in DAMAGE if ALERTS[fault].endswith(kind)} - inhibited
            for receiver, kind in dict(pager=CRITICAL, operators=WARNING, users="user").items()
        }

    inhibited = {"gpu_nvlinks_down"}
    eventually_passes(all_fire, seconds=150)
    alerts = [alert for message in messages for alert in message["alerts"]]
    summaries = {alert["annotations"]["summary"] for alert in alerts}
    assert "damaged, GPU 1: The driver reported broken hardware (Xid 79)" in summaries
