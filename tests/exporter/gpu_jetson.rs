//! Jetson boards, on a made-up `/sys`.

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::nvml::Nvml;
use crate::support::sysfs::{JETSON_ORIN, Sysfs};

const NANO: &str = r"
    [class/devfreq/57000000.gpu]
    device/of_node/name = gpu\0
    device/load = 500
    [bus/iio/devices/iio:device0]
    rail_name_0 = POM_5V_IN
    in_power0_input = 9000
    rail_name_1 = POM_5V_GPU
    in_power1_input = 4000";

#[test]
fn an_orin_is_listed_once_with_its_rails_and_no_power_or_memory_of_its_own() {
    let (sysfs, nvml) = (Sysfs::new(JETSON_ORIN), Nvml::new("count = 1"));
    let exporter = Exporter::start(&mut sysfs.under(nvml.command(&[])));
    let metrics = exporter.wait_for("swarmscope_gpus_working", 1.0);
    metrics.assert(
        "swarmscope_gpu_info gpu=0 uuid=JETSON-1420000000001 1
         swarmscope_gpu_utilization_ratio 0.875
         swarmscope_gpu_clock_hertz clock=graphics 918000000
         swarmscope_gpu_clock_max_hertz 1300500000
         swarmscope_gpu_temperature_celsius 52.5
         swarmscope_gpu_temperature_limit_celsius limit=slowdown 99
         swarmscope_gpu_throttled reason=sw_thermal 0
         swarmscope_gpu_rail_power_watts rail=VDD_GPU_SOC 12
         swarmscope_gpu_power_watts absent
         swarmscope_gpu_memory_total_bytes absent",
    );
    assert_eq!(
        metrics.labels("swarmscope_gpu_rail_power_watts", "rail"),
        ["VDD_GPU_SOC", "VDD_IN"]
    );
    assert_eq!(nvml.calls(""), 0);

    sysfs.set("class/thermal/thermal_zone1/temp = 99500");
    exporter.wait_for("swarmscope_gpu_throttled reason=sw_thermal", 1.0);
    sysfs.set("class/thermal/thermal_zone1/temp = -256000");
    exporter
        .scrape_until(|metrics| metrics.get("swarmscope_gpu_temperature_celsius").is_none())
        .assert("swarmscope_gpu_up 1\nswarmscope_gpu_throttled absent");
}

#[test]
fn a_gpu_that_appears_after_the_start_is_found_and_nvml_does_not_list_it_first() {
    let sysfs = Sysfs::new(r"firmware/devicetree/base/compatible = nvidia,tegra210\0");
    let nvml = Nvml::new("count = 1");
    let exporter = Exporter::start(&mut sysfs.under(nvml.command(&[])));
    exporter.wait_for_log("gpu: nothing to read");
    sysfs.set(NANO);
    exporter.wait_for("swarmscope_gpu_power_watts", 4.0).assert("swarmscope_gpus_seen 1");
}

#[test]
fn thor_and_other_makers_boards_are_left_to_nvml() {
    let thor = format!("{NANO}\n[class/devfreq]\ngpu-gpc-0/cur_freq = 1");
    for board in [thor, NANO.replace("device/load", "device/other")] {
        let (sysfs, nvml) = (Sysfs::new(&board), Nvml::new("count = 1"));
        let listed = finish(&mut sysfs.under(nvml.command(&["resources"]))).stdout;
        assert!(listed.contains("H100") && !listed.contains("JETSON"), "{listed}");
    }
}

#[test]
fn resources_and_exec_name_the_gpu_as_cuda_does() {
    let sysfs = Sysfs::new(NANO);
    assert_eq!(finish(&mut sysfs.command(&["resources", "--best-gpu"])).stdout, "0\n");
    let script = "echo $CUDA_VISIBLE_DEVICES; sleep 0.6";
    let (printed, gpus) = sysfs.exec(swarmscope(&[]), "JETSON-", script);
    assert_eq!((&*printed, gpus[0]["utilization_ratio"].as_f64()), ("0\n", Some(0.5)));
    assert!(gpus[0]["energy_joules"].as_f64() > Some(0.5 * 4.0), "{gpus}");
}
