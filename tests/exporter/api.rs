use serde_json::{Value, json};

use crate::support::exporter::{Exporter, swarmscope};
use crate::support::{text, write};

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
