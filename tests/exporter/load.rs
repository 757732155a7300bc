//! Many clients, and clients that misbehave.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Barrier, Mutex};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::exporter::{Exporter, swarmscope};
use crate::support::nvml::{BUSY_NODE, Nvml};
use crate::support::{PATIENCE, eventually, text, write};

/// Serialises these tests, so that they do not use up each other's file descriptors.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn send(exporter: &Exporter, request: &str, count: usize) -> Vec<TcpStream> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let open = |_| {
        let mut stream = TcpStream::connect(&exporter.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    };
    (0..count).map(open).collect()
}

const UNFINISHED: &str = "GET /metrics HTTP/1.1\r\nHost: local";

#[test]
fn five_hundred_scrapers_beside_stalled_connections_get_no_error_in_30_mib() {
    let (_turn, nvml) = (ONE_AT_A_TIME.lock(), Nvml::new(BUSY_NODE));
    let exporter = nvml.exporter(&[]);
    exporter.wait_for("swarmscope_gpus_working", 8.0);
    let (mut stalled, together) = (send(&exporter, UNFINISHED, 200), Barrier::new(500));
    std::thread::scope(|scope| {
        for encoding in ["gzip", "identity"].repeat(250) {
            let (exporter, together) = (&exporter, &together);
            scope.spawn(move || {
                together.wait();
                for _ in 0..4 {
                    let reply = exporter
                        .request("GET /metrics", &format!("Accept-Encoding: {encoding}\r\n"));
                    let length = format!("content-length: {}\r\n", reply.body.len());
                    assert!(reply.status == 200 && reply.headers.contains(&length));
                }
            });
        }
    });
    assert!(exporter.peak_data_mib() < 30, "{} MiB", exporter.peak_data_mib());
    assert!(stalled.iter_mut().all(|stream| stream.read(&mut [0]).unwrap() == 0));
}

#[test]
fn past_the_limit_stalled_connections_go_and_a_scrapers_stays() {
    let _turn = ONE_AT_A_TIME.lock();
    let exporter = Exporter::start(&mut swarmscope(&[]));
    let request = "HEAD /sd HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let mut scraper = send(&exporter, request, 1).remove(0);
    assert!(scraper.read(&mut [0; 999]).unwrap() > 0);
    let _stalled = send(&exporter, UNFINISHED, 1500);
    exporter.scrape().assert("swarmscope_source_up source=host 1");
    assert!(exporter.count("fd") < 1000);
    scraper.write_all(request.as_bytes()).unwrap();
    assert!(scraper.read(&mut [0; 999]).unwrap() > 0);

    let long = format!("GET /sd HTTP/1.1\r\nCookie: {}", "a".repeat(33 << 10));
    let mut start = [0; 12];
    send(&exporter, &long, 1)[0].read_exact(&mut start).unwrap();
    assert_eq!(&start, b"HTTP/1.1 431");
}

#[test]
fn replies_that_nobody_reads_are_given_up() {
    let (_turn, folder) = (ONE_AT_A_TIME.lock(), tempfile::tempdir().unwrap());
    let file = folder.path().join("wide.csv");
    let names: String = (0..150).map(|at| format!(",{at:0>250}")).collect();
    let rows: String = (0..256).map(|round| format!("{round}{}\n", ",1".repeat(150))).collect();
    write(&file, format!("round{names}\n{rows}"));
    let exporter = Exporter::start(&mut swarmscope(&["--rounds.file", text(&file)]));
    exporter.wait_for_log("rounds_file: up");
    let idle = exporter.count("fd");
    let mut unread = Vec::new();
    for _ in 0..8 {
        unread.extend(send(&exporter, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n", 1));
        unread.last().unwrap().peek(&mut [0]).unwrap();
    }
    // Each reply has 12 MB, so two fit.
    let open = || (exporter.request("GET /metrics", "").status, exporter.count("fd") - idle);
    eventually(|| format!("{:?}", open()), || matches!(open(), (200, ..=4)).then_some(()));
}
