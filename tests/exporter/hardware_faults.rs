//! Hardware faults, and the healthy states that look like them.

use rustix::process::Signal;

use crate::support::exporter::{Exporter, finish};
use crate::support::metrics::Metrics;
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
        ("retired_pending = 1", 0, "gpu_remap_pending"),
        ("repair_pending = 1", 0, "gpu_remap_pending"),
        ("sram_worn_out = 1", 1, "gpu_memory_worn_out"),
        ("[all]\nfabric_state = 2", 1, "gpu_fabric_down"),
        ("[all]\nfabric_state = 2\nnvlink_up = 0", 1, "gpu_fabric_down"),
        ("fabric_state = 3\nfabric_status = 999", 1, "gpu_fabric_down"),
        ("unsupported = temp_s*\ntemp_margin = 1", 0, "gpu_hot"),
        ("unsupported = temp_*\nmem_temp = 99", 0, "gpu_memory_hot"),
        ("nvlink_up = 0\n[gpu 4]\nnvlink_up = 0", 1, "gpu_nvlinks_down gpu_nvlinks_down"),
        ("nvlink_up = 0\n[gpu 7]\nnvlink_up = 0\nmig_mode = 1", 1, "gpu_nvlinks_down"),
        ("[all]\nnvlink_up = 0", 1, &["gpu_nvlinks_down"; 8].join(" ")),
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
        "[all]\nname = NVIDIA A100-PCIE-40GB\nnvlink_up = 0",
        "[all]\nnvlink_up = 0\n[system]\ncount = 1",
        "[all]\nfabric_state = 3",
        "[all]\nunsupported = temp_s*\ntemp = 86\ntemp_margin = 4",
        "[all]\nname = NVIDIA GB10\npcie_width = 1\nunsupported = mem_total, nvlinks",
        "[all]\nname = NVIDIA GH200 480GB\npcie_width = 1\nnvlink_up = 0",
        "[all]\nnvlink_up.16 = 0\nnvlink_up.17 = 0",
        "[all]\nname = NVIDIA H200 NVL\n[gpu 2]\nnvlink_up = 0\n[gpu 3]\nnvlink_up = 0",
        "[all]\nname = NVIDIA H100 PCIe\n[gpu 2]\nnvlink_up = 0\n[system]\ncount = 3",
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
fn the_kernels_log_adds_the_errors_that_raise_no_event_and_counts_none_twice() {
    let nvml = Nvml::new("count = 3");
    nvml.log(3, "NVRM: Xid (PCI:0000:10:00): 48, before the driver was loaded again");
    nvml.log(2, "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.124.06");
    nvml.log(1, "NVRM: Xid (PCI:0000:11:00): 120, GSP task exception");
    nvml.log(1, "NVRM: Xid (PCI:0000:ab:00): 79, GPU has fallen off the bus.");
    let checked = finish(&mut nvml.command(&["check", "--no-collector.host"]));
    assert!(checked.stdout.contains("GPU 1: The driver reported broken hardware (Xid 120, before"));
    let exporter = nvml.exporter(&["--no-collector.host"]);
    wait_for_faults(&exporter, &["gpu_xid_hardware", "gpu_xid_hardware"]);
    exporter.scrape().assert(&format!("{FAULT} gpu=1 part=120 1\n{FAULT} part=79 1"));

    nvml.log(0, "NVRM: Xid (PCI:0000:12:00): 149, NETIR Fatal XC0 i0 Link 02 (0x1)");
    nvml.log(0, "NVRM: Xid (PCI:0000:10:00): 31, pid=7, name=python, MMU Fault");
    nvml.log(0, "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up");
    nvml.log(0, "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Data {0x1}");
    nvml.log(0, "nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 12028, Non-fatal, Link 32");
    nvml.set("count = 3\n[gpu 0]\nxid = 31, 119:0x4000, 119");
    let has_all = |metrics: &Metrics| metrics.get("swarmscope_hardware_faults") == Some(7.0);
    exporter.scrape_until(has_all).assert(&format!(
        "swarmscope_gpu_xid_errors_total gpu=0 xid=31 1
         swarmscope_gpu_xid_errors_total gpu=0 xid=119 1
         swarmscope_gpu_xid_errors_total gpu=0 xid=48 1
         swarmscope_gpu_switch_errors_total sxid=20034 1
         {FAULT} fault=gpu_xid_hardware gpu=2 part=149 1
         {FAULT} fault=gpu_switch_error part=20034 1
         {FAULT} fault=gpu_switch_notice part=12028 1"
    ));
    exporter.signal(Signal::USR1);
    wait_for_faults(&exporter, &["gpus_released"]);

    let blind =
        finish(&mut nvml.command(&["check", "--no-collector.host", "--path.kmsg=/no/kmsg"]));
    assert!(blind.stdout.contains("warning: cannot read the kernel's log"), "{}", blind.stdout);
}

#[test]
fn impossible_values_are_left_out_and_the_clients_of_mps_are_listed() {
    let nvml = Nvml::new("[all]\nutil = 808334905\nmem_util = 7\nprocs = 4:30\nmps_procs = 5:900");
    nvml.exporter(&["--no-collector.host"]).wait_for("swarmscope_gpus_working", 1.0).assert(
        "swarmscope_gpu_utilization_ratio absent
         swarmscope_gpus_highest_utilization_ratio absent
         swarmscope_gpu_memory_utilization_ratio 0.07
         swarmscope_gpu_process_memory_bytes pid=5 900",
    );
}

#[test]
fn an_exporter_that_gets_no_cpu_blames_no_gpu() {
    let nvml = Nvml::new("count = 2");
    let exporter = nvml.exporter(&["--no-collector.host"]);
    exporter.wait_for("swarmscope_gpus_working", 2.0);
    nvml.set("count = 2\n[gpu 1]\nspin = 1");
    let is_counted =
        |metrics: &Metrics| metrics.get("swarmscope_skipped_total reason=cpu_starved").is_some();
    exporter.scrape_until(is_counted).assert(&format!(
        "{FAULT} absent\nswarmscope_gpu_up gpu=1 absent\nswarmscope_source_up source=gpu 1"
    ));
    nvml.set("count = 2");
    exporter.wait_for("swarmscope_gpus_working", 2.0);
    assert!(!exporter.log().contains("driver"), "{}", exporter.log());
}

#[test]
fn check_tells_a_ports_faults_from_a_port_that_is_meant_to_be_so() {
    for (second_port, fault) in [
        ("state = 4: ACTIVE\nrate = 2.5 Gb/sec (1X SDR)", "[infiniband_slow]"),
        ("state = 1: DOWN\nphys_state = 3: Disabled\nlink_layer = Ethernet", "[infiniband_down]"),
        ("state = 1: DOWN\nphys_state = 3: Disabled\nlink_layer = InfiniBand", " ok"),
        (
            "state = 1: DOWN\nphys_state = 3: Disabled\n[class/infiniband/b]\ndevice/net/eth1/flags = 0x1002",
            " ok",
        ),
    ] {
        let tree = Sysfs::new(&format!(
            "[class/infiniband/a/ports/1]\nstate = 4: ACTIVE\nrate = 400 Gb/sec (4X NDR)
             [class/infiniband/b/ports/1]\ncounters/link_downed = 1\n{second_port}"
        ));
        let flags = [
            "check",
            "--no-collector.gpu",
            "--collector.disable-defaults",
            "--collector.infiniband",
        ];
        let done = finish(&mut tree.command(&flags));
        assert!(done.stdout.trim_end().ends_with(fault), "{second_port}: {}", done.stdout);
    }
}

#[test]
fn an_mi300_shows_its_memory_errors_its_shared_memory_and_its_link_to_the_mainboard() {
    let tree = Sysfs::new(
        "class/drm/card0/device -> devices/root/up/down/gpu\ndevices/root/vendor = 0x1022
         [devices/root/up]\nvendor = 0x1002\ncurrent_link_width = 8\ndown/vendor = 0x1002
         [devices/root/up/down/gpu]\nvendor = 0x1002\ndevice = 0x74a0\ncurrent_link_width = 16
         gpu_busy_percent = 3\nras/aca_umc = ue: 3\\nce: 10\\nde: 2\nhwmon/hwmon1/power1_input = 9000000
         mem_info_vram_total = 0\nmem_info_vram_used = 0\nmem_info_gtt_total = 900\nmem_info_gtt_used = 500",
    );
    let exporter = Exporter::start(&mut tree.command(&["--no-collector.host"]));
    exporter.wait_for("swarmscope_gpus_working", 1.0).assert(&format!(
        "{FAULT} fault=gpu_uncorrected_ecc 1
         swarmscope_gpu_ecc_errors_total kind=deferred 2
         swarmscope_gpu_memory_used_bytes 500
         swarmscope_gpu_power_watts absent
         swarmscope_gpu_pcie_link_width 8"
    ));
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

    // Write in place, because the exporter keeps these files open.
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
