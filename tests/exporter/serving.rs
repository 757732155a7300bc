//! Routes, logs and stopping.

use std::io::Read;
use std::net::TcpListener;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::metrics::Metrics;

#[test]
fn routes_answer_gets_only() {
    let exporter = Exporter::start(&mut swarmscope(&["--no-collector.gpu"]));
    for (request, status) in
        [("GET /-/healthy", 200), ("GET /-/ready", 200), ("GET /nope", 404), ("POST /metrics", 405)]
    {
        assert_eq!(exporter.request(request, "").status, status, "{request}");
    }
    let metrics = exporter.scrape();
    assert_eq!(metrics.labels("swarmscope_build_info", "version"), [env!("CARGO_PKG_VERSION")]);
    assert_eq!(metrics.labels("swarmscope_source_up", "source"), ["host"]);
}

#[test]
fn gzip_is_used_only_when_accepted_and_every_scrape_is_fresh() {
    let exporter = Exporter::start(&mut swarmscope(&[]));
    let mut times = Vec::new();
    for _ in 0..3 {
        let reply = exporter.request("GET /metrics", "Accept-Encoding: br, GZIP;q=0.5\r\n");
        assert!(
            reply.headers.contains("content-encoding: gzip")
                && reply.headers.contains("version=0.0.4")
        );
        let mut text = String::new();
        flate2::read::GzDecoder::new(&*reply.body).read_to_string(&mut text).unwrap();
        times.push(Metrics::parse(text).get("node_time_seconds").unwrap());
    }
    assert!(times[0] < times[1] && times[1] < times[2]);
    assert!(
        exporter
            .request("GET /metrics", "Accept-Encoding: gzip;q=0\r\n")
            .body
            .starts_with(b"# HELP")
    );
}

#[test]
fn a_port_in_use_is_one_line_with_the_remedy() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    finish(&mut swarmscope(&["--web.listen-address", &address])).assert_refused(&[
        &address,
        "in use",
        "--web.listen-address",
    ]);
}

#[test]
fn a_manager_that_never_answers_holds_up_neither_scrapes_nor_the_stop() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let exporter = Exporter::start(&mut swarmscope(&[
        "--manta.address",
        &silent.local_addr().unwrap().to_string(),
    ]));
    let _connection = silent.accept().unwrap();
    exporter.scrape().assert("swarmscope_source_up source=host 1");
    exporter.assert_stops_cleanly();
}

#[test]
fn json_logs_have_one_line_for_each_change_of_state() {
    let exporter = Exporter::start(&mut swarmscope(&["--log.format=json", "--no-collector.gpu"]));
    (0..5).for_each(|_| drop(exporter.scrape()));
    exporter.wait_for_log("host: up");
    let lines: Vec<serde_json::Value> =
        exporter.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 2);
    assert_eq!((&lines[1]["level"], &lines[1]["message"]), (&"INFO".into(), &"host: up".into()));
}
