use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::exporter::{Exporter, swarmscope};
use crate::support::{append, text, write};

#[test]
fn a_curve_has_its_gaps_and_a_wrong_request_gets_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a b.csv");
    write(&file, "round,loss,acc\n1,0.5,1\n2,,1\n3,inf,1\n");
    let exporter = Exporter::start(&mut swarmscope(&["--rounds.file", text(&file)]));
    exporter.wait_for("swarmscope_source_up source=rounds_file", 1.0);
    let get = |route: &str| {
        let reply = exporter.request(&format!("GET /api/v1/{route}"), "");
        (reply.status, serde_json::from_slice::<Value>(&reply.body).unwrap())
    };
    let id = get("runs").1[0]["run"].clone();
    let run = serde_urlencoded::to_string([("run", id.as_str())]).unwrap();
    let curve = json!([[1, 0.5], [2, null], [3, "+Inf"]]);
    assert_eq!(get(&format!("curve?{run}&metric=loss")), (200, curve));
    assert_eq!(get(&format!("curve?{run}&metric=other")), (200, json!([])));
    for (route, status, remedy) in [
        (&*format!("curve?{run}"), 400, "`metric`"),
        (&*format!("curves?{run}&metric=loss&buckets=5000"), 400, "from 1 to 4096"),
        (&*format!("curves?{run}&metric=loss&from=2&to=1"), 400, "`to` must be a number from 2"),
        (&*format!("curves?{run}&metric=loss&smoothing=NaN"), 400, "from 0 to 1"),
        ("rounds?x=epoch", 400, "step or time"),
        ("rounds?format=xml", 400, "json or csv"),
        ("curve?run=other&metric=loss", 404, "/api/v1/runs"),
        ("rounds?run=%FF", 404, "/api/v1/runs"),
    ] {
        let (got, body) = get(route);
        assert!(
            got == status && body["error"].as_str().unwrap().contains(remedy),
            "{route}: {body}"
        );
    }
}

#[test]
fn a_download_covers_the_window_of_a_chart() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.csv");
    let rows = (0..9).map(|step| format!("{step},{step},1,{}\n", 1_700_000_000 + 10 * step));
    write(&file, format!("step,loss,acc,timestamp\n{}", String::from_iter(rows)));
    let exporter = Exporter::start(&mut swarmscope(&["--rounds.file", text(&file)]));
    exporter.wait_for("swarmscope_run_round", 8.0);
    let get = |route: &str| exporter.request(&format!("GET /api/v1/{route}"), "").body;
    let runs: Value = serde_json::from_slice(&get("runs")).unwrap();
    let id = runs[0]["run"].as_str().unwrap();
    let view = format!("run={id}&metric=loss&x=time&from=15&to=30");
    let lines: Value = serde_json::from_slice(&get(&format!("curves?{view}"))).unwrap();
    assert_eq!(
        (&lines[0]["x"], &lines[0]["points"]),
        (&json!([10.0, 20.0, 30.0, 40.0]), &json!(2))
    );
    let table = String::from_utf8(get(&format!("rounds?format=csv&{view}"))).unwrap();
    assert_eq!(table, format!("run,round,reports,loss\n{id},2,,2\n{id},3,,3\n"));
}

#[test]
fn a_download_in_progress_holds_up_neither_scrapes_nor_the_run_and_arrives_whole() {
    const ROWS: usize = 60_000;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("long.csv");
    let rows: String = (0..ROWS).map(|round| format!("{round},1\n")).collect();
    // The reply has 18 MB, far more than the kernel buffers.
    write(&file, format!("round,{}\n{rows}", "x".repeat(250)));
    let exporter = Exporter::start(&mut swarmscope(&["--rounds.file", text(&file)]));
    exporter.wait_for("swarmscope_source_up source=rounds_file", 1.0);
    let before = exporter.peak_mib();
    let mut download = TcpStream::connect(&exporter.address).unwrap();
    download.write_all(b"GET /api/v1/rounds HTTP/1.0\r\n\r\n").unwrap();
    download.peek(&mut [0]).unwrap();

    append(&file, format!("{ROWS},2\n"));
    exporter.wait_for("swarmscope_run_value", 2.0);
    let mut reply = String::new();
    download.read_to_string(&mut reply).unwrap();
    assert_eq!((reply.matches("\"round\"").count(), reply.ends_with("\n]\n")), (ROWS, true));
    assert!(exporter.peak_mib() < before + 9, "{} MiB, from {before}", exporter.peak_mib());
}
