//! Hardware faults, and the healthy states that look like them.

use rustix::process::Signal;

use crate::support::exporter::{Exporter, finish};
use crate::support::nvml::{BUSY_NODE, Nvml};
use crate::support::sysfs::Sysfs;
use crate::support::{eventually, text};

const FAULT: &str = "swarmscope_hardware_fault";

/// The exit status, and the names of the faults that `check` prints.
fn check(state: &str, sysfs: &str, flags: &[&str]) -> (i32, String) {
    let (nvml, sysfs) = (Nvml::new(&format!("{BUSY_NODE}{state}")), Sysfs::new(sysfs));
    let done = finish(sysfs.under(nvml.command(&["check", "--no-collector.host"])).args(flags));
    let names = done.stdout.lines().filter_map(|line| line.strip_suffix(']')?.rsplit('[').next());
    let names = Vec::from_iter(names).join(" ");
    assert!(names.is_empty() || !done.stdout.contains("gpu          ok"), "{}", done.stdout);
    (done.status, names)
}

#[track_caller]
fn wait_for_faults(exporter: &Exporter, expected: &[&str]) {
    let present = || exporter.scrape().labels(FAULT, "fault");
    eventually(|| format!("{:?}", present()), || (present() == expected).then_some(()));
}

#[test]
fn check_names_each_fault_of_a_gpu_and_fails_on_the_critical_ones() {
    for (state, status, fault) in [
        ("fault = gpu_lost", 1, "gpu_lost"),
        ("handle = no_permission", 0, "gpu_denied"),
        ("ecc_dbe_volatile = 2", 1, "gpu_uncorrected_ecc"),
        ("remap_failed = 1", 1, "gpu_remap_failed"),
        ("remap_pending = 1", 0, "gpu_remap_pending"),
        ("recovery_action = 2", 1, "gpu_recovery_action"),
        ("ecc_mode = 0", 0, "gpu_ecc_off"),
        ("temp = 90", 0, "gpu_hot"),
        ("throttle = 0x40", 0, "gpu_hot"),
        ("mem_temp = 96", 0, "gpu_memory_hot"),
        ("throttle = 0x80", 0, "gpu_power_brake"),
        ("nvlink_up.3 = 0", 1, "gpu_nvlinks_down"),
        ("nvlink_up = 0", 1, "gpu_nvlinks_down"),
        ("pcie_width = 4", 0, "gpu_pcie_narrow"),
        ("[system]\ncount = 7", 1, "gpus_missing"),
        ("[system]\ncount = 0", 1, "gpus_missing"),
        ("[system]\ninit = driver_not_loaded", 1, "gpu_driver_down"),
    ] {
        let found = check(&format!("[gpu 3]\n{state}"), "", &["--gpu.expected=8"]);
        assert_eq!(found, (status, fault.into()), "{state}");
    }
}

#[test]
fn what_a_healthy_gpu_shows_is_no_fault() {
    for state in [
        "",
        "[all]\nutil = 0\npcie_width = 2",
        "[all]\npstate = 8\npcie_width = 2",
        "[all]\nnvlink_up = 0",
        "[all]\nnvlink_up.16 = 0\nnvlink_up.17 = 0",
        "[gpu 2]\nnvlink_up = 0\n[gpu 3]\nnvlink_up = 0",
        "[gpu 2]\nnvlink_up = 0\n[system]\ncount = 3",
        "[gpu 2]\nnvlink_up = 0\nmig_mode = 1",
        "[all]\nname = NVIDIA GeForce RTX 4090\necc_mode = 0",
        "[all]\nunsupported = ecc_*, remap_*, temp_*",
        "[all]\necc_dbe_aggregate = 3\nremap_uncorrected = 3",
    ] {
        assert_eq!(check(state, "", &[]), (0, String::new()), "{state}");
    }
    let narrow_slot = "devices/port/max_link_width = 8\ndevices/port/card/class = 0x030200
                       bus/pci/devices/0000:13:00.0 -> devices/port/card";
    assert_eq!(check("[gpu 3]\npcie_width = 8", narrow_slot, &[]).1, "");
    assert_eq!(check("[gpu 3]\npcie_width = 4", narrow_slot, &[]).1, "gpu_pcie_narrow");
    assert_eq!(check("[system]\ninit = driver_not_loaded", "", &[]).1, "");
    assert_eq!(check("[all]\necc_mode = 0", "", &["--faults.ignore=gpu_ecc_off"]).1, "");
    finish(&mut Nvml::new("").command(&["check", "--faults.ignore=ecc"]))
        .assert_refused(&["`ecc` is not a fault", "gpu_ecc_off"]);
}

#[test]
fn xids_and_lost_links_are_faults_until_the_gpus_are_let_go_for_a_reset() {
    let nvml = Nvml::new("count = 1\n[all]\nnvlinks = 4");
    let exporter = nvml.exporter(&["--no-collector.host"]);
    exporter.wait_for("swarmscope_gpus_working", 1.0).assert(&format!("{FAULT} absent"));
    nvml.set("count = 1\n[all]\nnvlinks = 4\nnvlink_up.1 = 0\nxid = 31, 48");
    wait_for_faults(&exporter, &["gpu_xid_hardware", "gpu_nvlinks_down", "gpu_xid_program"]);
    exporter.scrape().assert(&format!("{FAULT} fault=gpu_xid_hardware gpu=0 part=48 1"));
    exporter.signal(Signal::USR1);
    wait_for_faults(&exporter, &["gpus_released"]);
    nvml.set("count = 1");
    exporter.signal(Signal::USR2);
    exporter.wait_for("swarmscope_gpus_working", 1.0).assert(&format!("{FAULT} absent"));
    nvml.set("fault = driver_not_loaded\ninit = driver_not_loaded");
    wait_for_faults(&exporter, &["gpu_driver_down"]);
}

#[test]
fn a_host_has_faults_only_for_what_has_gone_wrong() {
    let mounts = |data: &str| {
        format!(
            "1/mountinfo = 1 0 8:1 / /images ro - ext4 /dev/sda1 ro\\n\
             2 0 8:2 / /data rw - ext4 /dev/sda2 {data}\\n3 0 8:2 /a /bound rw - ext4 /dev/sda2 {data}"
        )
    };
    let tree = Sysfs::new(&format!(
        "{}\nvmstat = oom_kill 7\n[class/infiniband/mlx5_0/ports]
         1/state = 4: ACTIVE\n2/state = 1: DOWN\n2/phys_state = 2: Polling\n2/counters/link_downed = 0",
        mounts("rw")
    ));
    let root = tree.path("");
    let command = |words: &[&str]| {
        let mut command = tree.command(words);
        command.args(["--path.procfs", text(&root), "--path.rootfs", text(&root)]);
        command.args(["--no-collector.gpu", "--collector.disable-defaults"]);
        command.args(["--collector.filesystem", "--collector.vmstat", "--collector.infiniband"]);
        command
    };
    let exporter = Exporter::start(&mut command(&[]));
    exporter.wait_for("node_vmstat_oom_kill", 7.0).assert(&format!("{FAULT} absent"));
    assert_eq!(finish(&mut command(&["check"])).status, 0);

    // In place, because the exporter keeps these files open.
    for (file, content) in [
        ("1/mountinfo", mounts("ro").replace("1/mountinfo = ", "").replace("\\n", "\n")),
        ("vmstat", "oom_kill 9".into()),
        ("class/infiniband/mlx5_0/ports/1/state", "1: DOWN  ".into()),
    ] {
        let mut file = std::fs::File::options().write(true).open(tree.path(file)).unwrap();
        std::io::Write::write_all(&mut file, content.as_bytes()).unwrap();
    }
    wait_for_faults(&exporter, &["remounted_read_only", "infiniband_down", "oom_kill"]);
    exporter.scrape().assert(&format!("{FAULT} part=/data 1\n{FAULT} part=mlx5_0/1 1"));

    tree.set("class/infiniband/mlx5_0/ports/1/counters/link_downed = 1");
    let done = finish(&mut command(&["check"]));
    assert_eq!((done.status, done.stdout.matches("FAILED").count()), (1, 2), "{}", done.stdout);
}

#[test]
fn a_nodes_gpus_are_summed_up_by_the_worst_and_their_energy_outlasts_a_reset() {
    const ENERGY: &str = "swarmscope_gpus_energy_joules_total";
    let state = |millijoules: u64, replays: u32| {
        format!(
            "count = 2\n[all]\nutil = 10\npower_mw = 0\nthrottle = 0\nenergy_mj = {millijoules}
             [gpu 1]\nutil = 80\nthrottle = 0x40\npower_limit_mw = 300000\nprocs = 1:1, 2:1
             pcie_replays = {replays}"
        )
    };
    let nvml = Nvml::new(&state(9_000_000, 3));
    let exporter = nvml.exporter(&["--no-collector.host"]);
    exporter.wait_for(ENERGY, 0.0).assert(
        "swarmscope_gpus_highest_utilization_ratio 0.8
         swarmscope_gpus_most_processes 2
         swarmscope_gpus_throttled reason=thermal 1
         swarmscope_gpus_throttled reason=power 0
         swarmscope_gpus_lowest_power_limit_watts 300
         swarmscope_gpus_last_error_timestamp_seconds absent",
    );
    nvml.set(&state(9_005_000, 3));
    exporter.wait_for(ENERGY, 10.0);
    nvml.set(&state(0, 4));
    let erred_at = || exporter.scrape().get("swarmscope_gpus_last_error_timestamp_seconds");
    eventually(|| "a new error".into(), erred_at);
    exporter.wait_for("swarmscope_gpus_working", 2.0).assert(&format!("{ENERGY} 10"));
}
