//! Secrets in what trainers and managers write reach no route, no command and no log.

use serde_json::{Value, json};

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::http::HttpServer;
use crate::support::{text, write};

/// Every secret here has this in it.
const MARK: &str = "hunter2";
const HYPERPARAMETERS: &str = "
secretValue: hunter2
db_pw: hunter2
dataset: {token: hunter2}
env: [{name: HF_TOKEN, value: hunter2}, {value: hunter2, name: DB_PASSWORD}, {name: MODE, value: fast}]
notify: https://hooks.slack.com/services/T0/B0/hunter2
data: https://example.org/a.tar?sig=hunter2&sp=r
header: Bearer hunter2
identity: \"-----BEGIN PRIVATE KEY-----\\nhunter2\\n-----END PRIVATE KEY-----\"
command: train.py --login hf_hunter2hunter2hunter2hunter2 --lr 1
argv: [train.py, --password, hunter2, 'postgres://me:hunter2@db']
pad_token: '[PAD]'
sort_key: length
max_tokens: 512
tokenizer: gpt2
";

#[test]
fn a_folder_of_runs_shows_all_but_its_secrets_and_keeps_its_runs_apart() {
    let root = tempfile::tempdir().unwrap();
    let at = |path: &str| root.path().join(path);
    for (loss, run) in ["db.password=hunter2a", "db.password=hunter2b"].iter().enumerate() {
        write(at(run).join("metrics.csv"), format!("step,loss,api_key=hunter2\n1,{loss},3\n"));
        write(at(run).join("hparams.yaml"), HYPERPARAMETERS);
    }
    write(at("token=hunter2/metrics.csv"), "step,loss\n1,2\n");
    write(at("token=hunter2/hparams.yaml"), "a: b: c\n");
    let mlflow = at("mlruns/0/0123456789abcdef0123456789abcdef");
    write(mlflow.join("meta.yaml"), "run_name: try --token hunter2\nstatus: 3\nstart_time: 1\n");
    write(mlflow.join("metrics/loss"), "1000 0.5 1\n");
    write(mlflow.join("params/env.0.name"), "HF_TOKEN");
    write(mlflow.join("params/env.0.value"), MARK);

    let flags = ["--runs.dir", text(root.path())];
    let exporter = Exporter::start(&mut swarmscope(&flags));
    exporter.scrape_until(|metrics| metrics.text.matches("\nswarmscope_run_info{").count() == 4);
    let body = |path: &str| {
        let reply = exporter.request(&format!("GET {path}"), "");
        assert_eq!(reply.status, 200, "{path}");
        String::from_utf8(reply.body).unwrap()
    };
    let routes = ["/metrics", "/api/v1/board", "/api/v1/runs", "/api/v1/rounds", "/api/v1/sources"];
    let mut shown = Vec::from(routes.map(body));
    for command in ["runs --format=csv", "runs --format=json", "rounds --format=csv", "check"] {
        let done = finish(swarmscope(&flags).args(command.split(' ')));
        shown.push(done.stdout + &done.stderr);
    }
    shown.push(exporter.log());
    assert_eq!(shown.iter().find(|text| text.contains(MARK)), None);
    assert!(body("/api/v1/runs").contains("try --token ***"));

    let runs = finish(swarmscope(&["runs", "--format=json"]).args(flags)).stdout;
    let runs: Vec<Value> = serde_json::from_str(&runs).unwrap();
    let run = runs.iter().find(|run| run["params"]["tokenizer"] == "gpt2").unwrap();
    let expected = json!({
        "argv": "[train.py, --password, ***, postgres://me:***@db]",
        "command": "train.py --login *** --lr 1",
        "data": "https://example.org/a.tar?sig=***&sp=r",
        "env/0/name": "HF_TOKEN",
        "env/1/name": "DB_PASSWORD",
        "env/2/name": "MODE",
        "env/2/value": "fast",
        "header": "Bearer ***",
        "identity": "-----BEGIN PRIVATE KEY-----***-----END PRIVATE KEY-----",
        "max_tokens": 512,
        "notify": "https://hooks.slack.com/services/***",
        "pad_token": "[PAD]",
        "sort_key": "length",
        "tokenizer": "gpt2",
    });
    assert_eq!(run["params"], expected);
}

#[test]
fn a_servers_error_and_a_mistyped_flag_are_quoted_without_their_secrets() {
    let error = json!({"status": "error", "error": "cannot reach https://me:hunter2@store/read"});
    let server = HttpServer::start(None, move |_| (422, error.to_string().into()));
    let done = finish(&mut swarmscope(&["why", "--prometheus.address", &server.address]));
    assert!(done.stderr.contains("https://me:***@store/read"), "{}", done.stderr);

    let done = finish(&mut swarmscope(&["postgres://me:hunter2@db"]));
    assert!(done.status == 2 && done.stderr.contains("me:***@db"), "{}", done.stderr);
}

#[test]
fn a_json_log_stays_json_without_its_secrets() {
    let root = tempfile::tempdir().unwrap();
    let mut command = swarmscope(&["--log.format=json"]);
    for name in ["password=\"hunter2\" a.csv", "b.csv"] {
        write(root.path().join(name), "step,loss\n1,2\n");
        command.arg("--rounds.file").arg(root.path().join(name));
    }
    let exporter = Exporter::start(&mut command);
    exporter.wait_for_log(" a.csv");
    let log = exporter.log();
    assert!(!log.contains(MARK), "{log}");
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{log}");
}

#[test]
fn a_mounts_device_is_shown_without_its_login() {
    let root = tempfile::tempdir().unwrap();
    let mounts = ["a", "b"].map(|end| format!("https://me:hunter2{end}@dav / fuse rw 0 0\n"));
    write(root.path().join("1/mounts"), mounts.concat());
    let flags = ["--collector.disable-defaults", "--collector.filesystem", "--path.procfs"];
    let exporter = Exporter::start(swarmscope(&flags).arg(root.path()));
    let metrics = exporter.scrape_until(|metrics| metrics.text.contains("@dav"));
    assert!(metrics.text.contains("device=\"https://me:***@dav~") && !metrics.text.contains(MARK));
}
