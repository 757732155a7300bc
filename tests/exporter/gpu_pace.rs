//! GPU read intervals: values read at each scrape, less often, or in the background.

use std::time::Instant;

use crate::support::nvml::Nvml;

const ENERGY: &str = "swarmscope_gpu_energy_joules_total";

#[test]
fn steady_values_are_read_seldom_but_at_once_after_an_xid_or_a_fault() {
    let (nvml, started) = (Nvml::new("count = 2"), Instant::now());
    let exporter = nvml.exporter(&[]);
    exporter.scrape_until(|_| nvml.calls("nvmlDeviceGetPowerUsage 0") >= 3);
    let most = 1 + started.elapsed().as_secs() as usize / 10;
    assert!(nvml.calls("nvmlDeviceGetEnforcedPowerLimit 0") <= most);

    nvml.set("count = 2\n[gpu 0]\necc_dbe_volatile = 1\nxid = 48\n[gpu 1]\nfault = gpu_lost");
    let metrics = exporter.scrape_until(|metrics| {
        metrics.get("swarmscope_gpu_xid_errors_total").is_some()
            && metrics.get("swarmscope_gpu_up gpu=1") == Some(0.0)
    });
    metrics.assert(&format!(
        "swarmscope_gpu_ecc_errors_total gpu=0 kind=uncorrected 1
         swarmscope_gpu_power_limit_watts gpu=1 absent
         {ENERGY} gpu=1 absent"
    ));
    nvml.set("count = 2\n[gpu 1]\npower_limit_mw = 300000");
    let fixed = exporter.wait_for("swarmscope_gpu_up gpu=1", 1.0);
    fixed.assert("swarmscope_gpu_power_limit_watts gpu=1 300");
}

#[test]
fn a_stuck_energy_counter_holds_up_no_reading_and_its_series_goes_on_rising() {
    let node = "count = 2\n[gpu 0]\nenergy_mj = 0+500000/s\n";
    let nvml = Nvml::new(node);
    let exporter = nvml.exporter(&[]);
    let calls = || nvml.calls("nvmlDeviceGetTotalEnergyConsumption 0");
    exporter.scrape_until(|_| calls() >= 3);
    let stuck = format!("{node}hang = 600\nhang_on = energy_mj\n");
    let after = |step: u32| {
        nvml.set(&format!("{stuck}temp = {step}\n[gpu 1]\nenergy_mj = {step}000000"));
        let metrics = exporter.scrape_until(|metrics| {
            metrics.get("swarmscope_gpu_temperature_celsius gpu=0") == Some(step.into())
                && metrics.get(&format!("{ENERGY} gpu=1")) >= Some(f64::from(step) * 1e3)
        });
        (metrics.get(&format!("{ENERGY} gpu=0")).unwrap(), calls())
    };
    let [_, early, late] = [50, 60, 70].map(after);
    assert!(late.0 > early.0 && late.1 == early.1, "{early:?} {late:?}");

    nvml.set("count = 2\n[gpu 0]\nenergy_mj = 9000000000");
    exporter.scrape_until(|metrics| metrics.get(&format!("{ENERGY} gpu=0")) >= Some(9e6));
}
