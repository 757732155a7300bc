//! The host source, on trees of plain files and on this machine.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Barrier;

use tempfile::TempDir;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::{fifo, fixture, text, write};

/// One folder that serves as `/proc`, `/sys` and `/`.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        write(tree.path("loadavg"), "1.50 1.00 0.50 2/300 4000\n");
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A tree with every file that Linux always has, and nothing optional.
    fn healthy() -> Self {
        let tree = Self::new();
        for name in ["stat", "meminfo", "vmstat", "diskstats", "net/dev"] {
            tree.restore(name);
        }
        write(tree.path("mounts"), "/dev/a / ext4 rw 0 0\n");
        tree
    }

    fn restore(&self, name: &str) {
        write(self.path(name), std::fs::read(fixture("host/proc").join(name)).unwrap());
    }

    fn remove(&self, name: &str) {
        std::fs::remove_file(self.path(name)).unwrap();
    }

    /// Makes a read of the file hang.
    fn jam(&self, name: &str) {
        self.remove(name);
        fifo(&self.path(name));
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = swarmscope(&[verb, "--no-collector.gpu"]);
        for flag in ["--path.procfs", "--path.sysfs", "--path.rootfs"] {
            command.args([flag, text(self.0.path())]);
        }
        command
    }

    fn exporter(&self) -> Exporter {
        Exporter::start(&mut self.command("serve"))
    }
}

#[test]
fn a_missing_file_costs_only_its_own_series_and_is_logged_once_each_way() {
    let tree = Tree::healthy();
    let exporter = tree.exporter();
    exporter.wait_for("node_scrape_collector_success collector=meminfo", 1.0);
    tree.remove("meminfo");
    for _ in 0..3 {
        exporter.scrape().assert(
            "node_memory_MemTotal_bytes absent
         node_scrape_collector_success collector=meminfo 0
         node_scrape_collector_success collector=loadavg 1
         node_scrape_collector_success collector=pressure 0
         node_scrape_collector_success collector=infiniband 0
         node_load1 1.5
         swarmscope_host_tasks 300
         swarmscope_source_up source=host 1",
        );
    }
    tree.restore("meminfo");
    exporter.wait_for("node_scrape_collector_success collector=meminfo", 1.0);
    exporter.wait_for_log("collector meminfo: recovered");
    let log = exporter.log();
    let remedy = format!("{} is missing; check --path.procfs", text(&tree.path("meminfo")));
    assert!(log.contains(&remedy), "{log}");
    assert_eq!(["WARN", "collector "].map(|part| log.matches(part).count()), [1, 2], "{log}");
}

#[test]
fn an_optional_collector_that_loses_a_file_keeps_the_rest_and_warns() {
    let tree = Tree::healthy();
    tree.restore("pressure/io");
    let exporter = tree.exporter();
    let metrics = exporter.wait_for("node_scrape_collector_success collector=pressure", 0.0);
    assert_eq!(metrics.count("node_pressure_io_waiting_seconds_total"), 1);
    exporter.wait_for_log("pressure/cpu is missing");
}

#[test]
fn the_host_is_down_once_cpu_memory_and_load_are_all_gone() {
    let tree = Tree::healthy();
    let exporter = tree.exporter();
    tree.remove("stat");
    write(tree.path("meminfo"), "");
    exporter
        .wait_for("node_scrape_collector_success collector=meminfo", 0.0)
        .assert("swarmscope_source_up source=host 1");
    exporter.wait_for_log("meminfo holds no values");
    tree.remove("loadavg");
    let metrics = exporter.wait_for("swarmscope_source_up source=host", 0.0);
    metrics.assert("node_scrape_collector_success collector=vmstat 1");
}

#[test]
fn check_names_every_failed_collector_and_fails_for_a_core_or_stuck_one() {
    let tree = Tree::healthy();
    let check = |status, verdicts: &[&str]| {
        let done = finish(&mut tree.command("check"));
        let named = done.stdout.matches("collector ").count();
        assert_eq!((done.status, named), (status, verdicts.len()), "{}", done.stdout);
        assert!(verdicts.iter().all(|verdict| done.stdout.contains(verdict)), "{}", done.stdout);
    };
    check(0, &[]);
    tree.remove("vmstat");
    check(0, &["warning: collector vmstat"]);
    tree.remove("meminfo");
    check(1, &["warning: collector vmstat", "FAILED: collector meminfo"]);
    tree.restore("meminfo");
    fifo(&tree.path("vmstat"));
    check(1, &["FAILED: collector vmstat"]);
}

#[test]
fn a_folder_that_is_no_procfs_fails_the_check() {
    let empty = tempfile::tempdir().unwrap();
    let done = finish(&mut swarmscope(&[
        "check",
        "--no-collector.gpu",
        "--path.procfs",
        text(empty.path()),
    ]));
    assert!(done.status == 1 && done.stdout.contains("--path.procfs"), "{}", done.stdout);
}

#[test]
fn failure_01_stuck_files_cost_their_own_series_and_a_thread_each_and_not_the_stop() {
    let tree = Tree::healthy();
    let exporter = tree.exporter();
    exporter.wait_for("swarmscope_source_up source=host", 1.0);
    let threads = exporter.count("task");
    ["stat", "vmstat", "diskstats"].into_iter().for_each(|name| tree.jam(name));
    exporter.wait_for("node_scrape_collector_success collector=diskstats", 0.0);
    for _ in 0..100 {
        exporter.scrape().assert(
            "node_scrape_collector_success collector=cpu 0
             node_scrape_collector_success collector=stat 0
             node_scrape_collector_success collector=vmstat 0
             node_scrape_collector_success collector=meminfo 1
             node_boot_time_seconds absent
             node_filesystem_device_error 0
             node_load1 1.5
             swarmscope_source_up source=host 1",
        );
    }
    exporter.wait_for_threads(threads + 4);
    exporter.wait_for_log("/diskstats does not answer");
    let log = exporter.log();
    assert_eq!(
        ["WARN", "/stat does not answer"].map(|part| log.matches(part).count()),
        [4, 2],
        "{log}"
    );
    exporter.assert_stops_cleanly();
}

#[test]
fn a_stuck_file_that_answers_again_brings_its_series_back() {
    let tree = Tree::healthy();
    tree.jam("vmstat");
    let exporter = tree.exporter();
    exporter.wait_for("node_scrape_collector_success collector=vmstat", 0.0);
    let writer = std::fs::File::options().write(true).open(tree.path("vmstat")).unwrap();
    write(tree.path("new"), "pswpin 7\n");
    std::fs::rename(tree.path("new"), tree.path("vmstat")).unwrap();
    drop(writer);
    exporter.wait_for("node_vmstat_pswpin", 7.0);
    exporter.wait_for_log("collector vmstat: recovered");
}

#[test]
fn failure_02_a_dip_in_a_cpu_counter_is_held_and_a_large_fall_is_a_reset() {
    let tree = Tree::healthy();
    let exporter = tree.exporter();
    for (idle, iowait, expected) in
        [(9000, 500, [90.0, 5.0]), (8999, 499, [90.0, 5.0]), (100, 1, [1.0, 0.01])]
    {
        write(tree.path("stat"), format!("cpu0 1 0 1 {idle} {iowait} 0 0 0 0 0\n"));
        exporter.scrape();
        let metrics = exporter.scrape();
        let seconds = ["idle", "iowait"]
            .map(|mode| metrics.get(&format!("node_cpu_seconds_total mode={mode}")).unwrap());
        assert_eq!(seconds, expected);
    }
    assert!(!exporter.log().contains("WARN"));
}

#[test]
fn failure_03_offline_cpus_have_no_series_and_come_back_no_lower() {
    let tree = Tree::new();
    let cpu0 = "cpu 9 0 0 9\ncpu0 100 0 0 100\n";
    write(tree.path("stat"), format!("{cpu0}cpu2 700 0 0 700\n"));
    let exporter = tree.exporter();
    let cpus = || exporter.scrape().labels("node_cpu_seconds_total mode=idle", "cpu");
    assert_eq!(cpus(), ["0", "2"]);
    write(tree.path("stat"), cpu0);
    assert_eq!(cpus(), ["0"]);
    write(tree.path("stat"), format!("{cpu0}cpu2 700 0 0 699\n"));
    exporter.scrape().assert("node_cpu_seconds_total cpu=2 mode=idle 7");
}

#[test]
fn failure_04_repeated_and_stacked_mounts_give_one_series_for_the_top() {
    let tree = Tree::new();
    let table = "s:/x /home nfs4 rw,addr=a 0 0\ns:/x /home nfs4 rw,addr=b 0 0\n\
                 /dev/a /data ext4 rw 0 0\n/dev/b /data xfs ro 0 0\n/dev/c /missing xfs rw 0 0\n";
    write(tree.path("mounts"), table);
    ["home", "data"].iter().for_each(|name| std::fs::create_dir(tree.path(name)).unwrap());
    tree.exporter().scrape().assert(
        "node_filesystem_device_error mountpoint=/home 0
         node_filesystem_readonly mountpoint=/data 1
         node_filesystem_size_bytes device=/dev/a absent
         node_filesystem_device_error mountpoint=/missing 1
         node_filesystem_size_bytes mountpoint=/missing absent",
    );
}

#[test]
fn failure_05_names_that_are_not_utf8_or_need_escaping_lose_nothing() {
    let tree = Tree::new();
    for name in [&b"caf\xe9"[..], b"caf\xe8", b"q\"b\\n\nl", b"plain"] {
        std::fs::create_dir(tree.0.path().join(OsStr::from_bytes(name))).unwrap();
    }
    let table =
        b"a /caf\xe9 ext4 rw\na /caf\xe8 ext4 rw\na /q\"b\\134n\\012l ext4 rw\na /plain ext4 rw\n";
    write(tree.path("mounts"), table);
    write(tree.path("net/dev"), b"e\xe9: 1\ne\xe8: 2\neth0: 3\n");
    write(tree.path("class/infiniband/mlx5_0/fw_ver"), b"1.\xff\n");
    let metrics = tree.exporter().scrape();
    assert_eq!(
        metrics.labels("node_filesystem_size_bytes", "mountpoint"),
        ["/caf\u{fffd}", "/q\"b\\n\nl", "/plain"]
    );
    metrics.assert("node_network_receive_bytes_total device=eth0 3\nnode_infiniband_info firmware_version=1.\u{fffd} 1");
}

#[test]
fn failure_06_a_stuck_sysfs_file_delays_nothing_else() {
    let tree = Tree::new();
    fifo(&tree.path("devices/system/cpu/cpu0/cpufreq/scaling_cur_freq"));
    write(tree.path("class/infiniband/mlx5_0/ports/1/counters/port_rcv_data"), "10\n");
    let exporter = tree.exporter();
    exporter
        .wait_for("node_infiniband_port_data_received_bytes_total", 40.0)
        .assert("node_scrape_collector_success collector=cpufreq 0\nnode_scrape_collector_success collector=edac 1");
    exporter.wait_for_log("scaling_cur_freq does not answer");

    fifo(&tree.path("class/infiniband/mlx5_0/ports/1/counters/port_xmit_data"));
    let threads = exporter.count("task");
    for _ in 0..20 {
        exporter
            .scrape()
            .assert("node_load1 1.5\nnode_infiniband_port_data_received_bytes_total absent");
    }
    exporter.wait_for_threads(threads + 1);
    exporter.wait_for_log("port_xmit_data does not answer");
    assert!(exporter.scrape().get("swarmscope_skipped_total reason=sysfs_timeout") >= Some(20.0));
    assert_eq!(exporter.log().matches("sysfs_timeout").count(), 2);
}

#[test]
fn failure_07_the_container_and_the_host_never_stand_in_for_each_other() {
    let tree = Tree::new();
    write(tree.path("meminfo"), "MemTotal: 16777216 kB\n");
    write(tree.path("fs/cgroup/memory.max"), "3221225472\n");
    write(tree.path("fs/cgroup/memory.current"), "1000\n");
    write(tree.path("fs/cgroup/memory.stat"), "anon 100\ninactive_file 900\n");
    let exporter = tree.exporter();
    exporter.scrape().assert(
        "node_memory_MemTotal_bytes 17179869184
         swarmscope_cgroup_memory_limit_bytes 3221225472
         swarmscope_cgroup_memory_working_set_bytes 100",
    );
    write(tree.path("fs/cgroup/memory.max"), "max\n");
    exporter.scrape().assert("swarmscope_cgroup_memory_limit_bytes absent");
}

#[test]
fn failure_09_descriptors_and_reads_do_not_depend_on_the_hosts_tasks() {
    for backend in ["procfs", "portable"] {
        let exporter =
            Exporter::start(&mut swarmscope(&["--no-collector.gpu", "--host.backend", backend]));
        let cost_of_a_scrape = || {
            exporter.scrape();
            let before = exporter.reads();
            exporter.scrape();
            (exporter.reads() - before, exporter.count("fd"))
        };
        let (reads, descriptors) = cost_of_a_scrape();
        for _ in 0..2 {
            let measured = Barrier::new(1001);
            let busy = std::thread::scope(|scope| {
                (0..1000).for_each(|_| drop(scope.spawn(|| measured.wait())));
                let cost = cost_of_a_scrape();
                measured.wait();
                cost
            });
            assert!(busy.0 <= reads + 20 && busy.1 <= descriptors + 2, "{backend}: {busy:?}");
        }
    }
}

#[test]
fn the_portable_back_end_agrees_with_procfs_under_the_same_names() {
    let [procfs, portable] = ["procfs", "portable"].map(|backend| {
        Exporter::start(&mut swarmscope(&["--no-collector.gpu", "--host.backend", backend]))
    });
    let seconds = |metrics: &crate::support::metrics::Metrics| -> f64 {
        metrics
            .series
            .iter()
            .filter(|series| series.0 == "node_cpu_seconds_total")
            .map(|series| series.2)
            .sum()
    };
    let (expected, got) =
        (procfs.scrape(), portable.scrape_until(|metrics| seconds(metrics) > 0.0));
    for name in ["node_memory_MemTotal_bytes", "node_memory_SwapTotal_bytes"] {
        assert_eq!(got.get(name), expected.get(name));
    }
    let [expected_figures, figures] = [&procfs, &portable].map(|exporter| {
        let reply = exporter.request("GET /api/v1/hardware", "");
        serde_json::from_slice::<serde_json::Value>(&reply.body).unwrap()
    });
    for key in ["hostname", "cpus", "memory_total_bytes"] {
        assert!(!figures[key].is_null() && figures[key] == expected_figures[key], "{figures}");
    }
    for (selector, label) in
        [("node_cpu_seconds_total mode=idle", "cpu"), ("node_uname_info", "nodename")]
    {
        assert_eq!(got.labels(selector, label), expected.labels(selector, label));
    }
    for selector in [
        "node_load1",
        "node_memory_MemAvailable_bytes",
        "node_network_receive_bytes_total device=lo",
    ] {
        assert!(got.get(selector).is_some(), "{selector}");
    }
}
