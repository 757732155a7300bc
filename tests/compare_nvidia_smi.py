#!/usr/bin/env python3
"""Compares swarmscope's readings of GPU 0 with nvidia-smi's. Needs a real GPU under steady load.

Usage: compare_nvidia_smi.py PATH_TO_SWARMSCOPE
"""

import re
import subprocess
import sys
import time
import xml.etree.ElementTree as xml
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent / "interop"))
from harness import eventually, free_port, get, parse_metrics  # noqa: E402

SAMPLES = 9
UNITS = {"%": 0.01, "MiB": 2**20, "MHz": 1e6, "us": 1e-6, "KB/s": 1024}
WORDS = {"Active": 1, "Not Active": 0, "Enabled": 1, "Disabled": 0, "Yes": 1, "No": 0, "None": 0}
REASON = "clocks_event_reasons/clocks_event_reason_"
COUNTER = "clocks_event_reasons_counters/clocks_event_reasons_counters_"
# Our series and a label value of it, nvidia-smi's XML element, and the relative tolerance.
READINGS = f"""
utilization_ratio - utilization/gpu_util 0.05
memory_utilization_ratio - utilization/memory_util 0.15
encoder_utilization_ratio - utilization/encoder_util 0
decoder_utilization_ratio - utilization/decoder_util 0
memory_used_bytes - fb_memory_usage/used 0.001
memory_free_bytes - fb_memory_usage/free 0.001
memory_total_bytes - fb_memory_usage/total 0.001
bar1_used_bytes - bar1_memory_usage/used 0.01
bar1_total_bytes - bar1_memory_usage/total 0.001
temperature_celsius - temperature/gpu_temp 0.03
memory_temperature_celsius - temperature/memory_temp 0.03
fan_speed_ratio 0 fan_speed 0.05
power_watts - gpu_power_readings/average_power_draw 0.03
power_limit_watts - gpu_power_readings/current_power_limit 0
clock_hertz graphics clocks/graphics_clock 0.1
clock_hertz sm clocks/sm_clock 0.1
clock_hertz memory clocks/mem_clock 0
clock_max_hertz graphics max_clocks/graphics_clock 0
clock_max_hertz sm max_clocks/sm_clock 0
clock_max_hertz memory max_clocks/mem_clock 0
performance_state - performance_state 0
throttled clock_setting {REASON}applications_clocks_setting 0
throttled sw_power_cap {REASON}sw_power_cap 0
throttled hw_slowdown {REASON}hw_slowdown 0
throttled sync_boost {REASON}sync_boost 0
throttled sw_thermal {REASON}sw_thermal_slowdown 0
throttled hw_thermal {REASON}hw_thermal_slowdown 0
throttled hw_power_brake {REASON}hw_power_brake_slowdown 0
throttled_seconds_total power {COUNTER}sw_power_cap 0.1
throttled_seconds_total sync_boost {COUNTER}sync_boost 0.1
throttled_seconds_total thermal {COUNTER}sw_therm_slowdown 0.1
ecc_enabled - ecc_mode/current_ecc 0
ecc_errors_total corrected ecc_errors/volatile/dram_correctable 0
ecc_errors_total uncorrected ecc_errors/volatile/dram_uncorrectable 0
ecc_lifetime_errors_total corrected ecc_errors/aggregate/dram_correctable 0
ecc_lifetime_errors_total uncorrected ecc_errors/aggregate/dram_uncorrectable 0
remapped_rows corrected remapped_rows/remapped_row_corr 0
remapped_rows uncorrected remapped_rows/remapped_row_unc 0
row_remap_pending - remapped_rows/remapped_row_pending 0
row_remap_failed - remapped_rows/remapped_row_failure 0
recovery_action - gpu_recovery_action 0
pcie_link_generation - pci/pci_gpu_link_info/pcie_gen/current_link_gen 0
pcie_link_width - pci/pci_gpu_link_info/link_widths/current_link_width 0
pcie_replays_total - pci/replay_counter 0
pcie_bytes_per_second receive pci/rx_util 0.2
pcie_bytes_per_second transmit pci/tx_util 0.2
mig_enabled - mig_mode/current_mig 0
process_memory_bytes - processes/process_info/used_memory 0.01
"""


def ours(series, name, label):
    for (own, pairs), value in series.items():
        rest = {text for key, text in pairs if key != "gpu"}
        if own == f"swarmscope_gpu_{name}" and ("gpu", "0") in pairs and label in rest | {"-"}:
            return value
    return None


def theirs(report, path):
    text = report.findtext(f"gpu/{path}", "N/A")
    if number := re.fullmatch(r"P?([\d.]+) ?(\S*)", text):
        return float(number[1]) * UNITS.get(number[2], 1)
    return WORDS.get(text)


def typical(values):
    values = [value for value in values if value is not None]
    return median(values) if values else None


def sample(url):
    time.sleep(1)
    series, _ = parse_metrics(get(url))
    return series, xml.fromstring(subprocess.check_output(["nvidia-smi", "-q", "-x", "-i", "0"]))


def main(binary):
    address = f"127.0.0.1:{free_port()}"
    with subprocess.Popen([binary, "--web.listen-address", address]) as exporter:
        try:
            eventually(lambda: "swarmscope_gpu_up" in get(f"http://{address}/metrics"))
            samples = [sample(f"http://{address}/metrics") for _ in range(SAMPLES)]
        finally:
            exporter.terminate()
    rows = []
    for name, label, path, tolerance in map(str.split, READINGS.strip().splitlines()):
        got = typical(ours(series, name, label) for series, _ in samples)
        expected = typical(theirs(report, path) for _, report in samples)
        rows.append((f"{name} {label}", got, expected, float(tolerance)))
    # nvidia-smi has no energy counter, so its rise is compared with the power.
    (first, _), (last, _) = samples[0], samples[-1]
    joules = ours(last, "energy_joules_total", "-") - ours(first, "energy_joules_total", "-")
    clock = ("node_time_seconds", frozenset())
    watts = typical(theirs(r, "gpu_power_readings/average_power_draw") for _, r in samples)
    rows.append(("energy_joules_total per s", joules / (last[clock] - first[clock]), watts, 0.05))

    failures = 0
    for name, got, expected, tolerance in rows:
        both = got is not None and expected is not None
        agrees = abs(got - expected) <= tolerance * expected if both else got == expected
        failures += not agrees
        print(f"{'ok  ' if agrees else 'DIFF'} {name:45} {got} {expected}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
