//! node_exporter's flags and `collect[]`.

use std::process::Command;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::metrics::Metrics;
use crate::support::{fixture, text, write};

fn on_fixture(flags: &str) -> Command {
    let mut command = swarmscope(&["--no-collector.gpu"]);
    for (flag, folder) in [("--path.procfs", "host/proc"), ("--path.sysfs", "host/sys")] {
        command.args([flag, text(&fixture(folder))]);
    }
    command.args(flags.split_whitespace());
    command
}

fn collectors(metrics: &Metrics) -> Vec<String> {
    metrics.labels("node_scrape_collector_success", "collector")
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file_whichever_way_each_is_spelled() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.yml");
    write(
        &file,
        "collector:\n  disable-defaults: true\n  cpu: true\n  stat: true\n  zfs: false\n  \
         netdev: true\n  netdev.device-include: ^lo$\n  textfile:\n    directory: .\n",
    );
    let mut command =
        on_fixture("--collector.vmstat --no-collector.xfs --no-collector.netdev.netlink");
    command.args(["--config.file", text(&file)]);
    command.envs([("SWARMSCOPE_NO_COLLECTOR_CPU", "1"), ("SWARMSCOPE_NO_COLLECTOR_VMSTAT", "1")]);
    let metrics = Exporter::start(&mut command).scrape();
    assert_eq!(collectors(&metrics), ["stat", "vmstat", "netdev"]);
    assert_eq!(metrics.labels("node_network_receive_bytes_total", "device"), ["lo"]);
    metrics.assert("swarmscope_source_up source=host 1");
    assert!(metrics.get("process_open_fds") > Some(2.0));
}

#[test]
fn a_flag_that_cannot_be_followed_gets_its_remedy() {
    for (flags, remedy) in [
        ("--collector.systemd", "--collector.disable-defaults --collector.systemd"),
        ("--collector.systemd.unit-include=a", "node_exporter's systemd collector"),
        ("--collector.cpu.info", "option --collector.cpu.info"),
        ("--collector.diskstats.ignored-devices=a", "use --collector.diskstats.device-exclude"),
        ("--web.telemetry-path=/m", "scrape /metrics"),
        ("--no-collector.hwmom", "the nearest is --no-collector.hwmon"),
        ("--collector.netdev.device-exclude=(", "not a regular expression"),
        ("--collector.cpu --no-collector.cpu", "cannot be used with --collector.cpu"),
    ] {
        finish(&mut on_fixture(flags)).assert_refused(&[remedy]);
    }
}

#[test]
fn init_writes_collector_settings_that_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--collector.netdev", "--collector.netdev.device-exclude=^veth"];
    let textfiles = "--collector.textfile.directory=/srv/prom/*";
    let done = finish(swarmscope(&["init", text(folder.path()), textfiles]).args(flags));
    assert_eq!(done.status, 0, "{}", done.stderr);
    let compose = std::fs::read_to_string(folder.path().join("docker-compose.yml")).unwrap();
    assert!(compose.contains("/srv/prom") && !compose.contains("prom/*"), "{compose}");
    let file = folder.path().join("swarmscope.yml");
    let mut command = on_fixture("--collector.disable-defaults --config.file");
    assert_eq!(collectors(&Exporter::start(command.arg(file)).scrape()), ["netdev"]);
}

#[test]
fn a_scrape_can_choose_its_collectors() {
    let exporter = Exporter::start(&mut on_fixture("--no-collector.stat"));
    let get = |query: &str| {
        let reply = exporter.request(&format!("GET /metrics?{query}"), "");
        (reply.status, String::from_utf8(reply.body).unwrap())
    };
    let chosen = Metrics::parse(get("collect[]=cpu&collect%5B%5D=loadavg").1);
    assert_eq!(collectors(&chosen), ["cpu", "loadavg"]);
    assert!(!chosen.text.contains("node_memory") && !chosen.text.contains("swarmscope_source"));
    assert_eq!(chosen.count("process_open_fds"), 1);

    let rest = Metrics::parse(get("exclude[]=cpu&exclude[]=zfs").1);
    let counts = ["node_cpu_seconds_total", "node_load1", "swarmscope_source_up"]
        .map(|name| rest.count(name));
    assert_eq!(counts, [0, 1, 1]);
    assert!(!get("exclude[]=host").1.contains("\nnode_"));

    for (query, cause) in
        [("collect[]=stat", "`stat` is off"), ("collect[]=cpu&exclude[]=os", "remove one")]
    {
        let (status, why) = get(query);
        assert!(status == 400 && why.contains(cause), "{why}");
    }
    assert!(exporter.scrape().count("node_cpu_seconds_total") > 0);
}
