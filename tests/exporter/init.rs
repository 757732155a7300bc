//! `swarmscope init` and `swarmscope health`.

use std::fs::read_to_string;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::{text, write};

fn yaml(path: &Path) -> Value {
    serde_yaml::from_str(&read_to_string(path).unwrap()).unwrap()
}

#[test]
fn the_bundle_fits_the_given_targets_and_sources_and_holds_no_token() {
    let root = tempfile::tempdir().unwrap();
    write(root.path().join("keys/token"), "secret-in-file");
    let flags = [
        "--sd.targets=gpu[1-2]",
        "--manta.address=localhost:1",
        "--manta.token-file=keys/token",
        "--web.listen-address=:9",
    ];
    let mut command = swarmscope(&["init", "my lab #1"]);
    let done = finish(
        command.args(flags).env("MANTA_TOKEN", "secret-in-variable").current_dir(root.path()),
    );
    assert_eq!(done.status, 0, "{}", done.stderr);

    let folder = root.path().canonicalize().unwrap().join("my lab #1");
    let keys = folder.with_file_name("keys");
    let settings = yaml(&folder.join("swarmscope.yml"));
    assert_eq!(
        settings["manta"],
        json!({"address": "localhost:1", "token-file": keys.join("token")})
    );
    let nodes = yaml(&folder.join("prometheus/targets/nodes.yml"));
    assert_eq!(nodes[0]["targets"], json!(["127.0.0.1:9", "gpu1:21900", "gpu2:21900"]));
    let service = &yaml(&folder.join("docker-compose.yml"))["services"]["swarmscope"];
    assert_eq!(
        service["volumes"][2],
        json!({"type": "bind", "source": keys, "target": keys, "read_only": true})
    );
    assert_eq!(service["environment"]["SWARMSCOPE_WEB_LISTEN_ADDRESS"], ":9");
    assert_eq!(settings["web"]["page"], "local");
    assert_eq!(service["environment"]["SWARMSCOPE_WEB_PAGE"], "${SWARMSCOPE_WEB_PAGE:-local}");
    assert!(!format!("{settings}{service}").contains("secret-in"));

    let ini = read_to_string(folder.join("grafana/grafana.ini")).unwrap();
    let path_of = |key: &str| {
        Path::new(
            ini.split_once(&format!("\n{key} = \"\"\"")).unwrap().1.split_once('"').unwrap().0,
        )
    };
    assert_eq!(path_of("default_home_dashboard_path"), folder.join("grafana/dashboards/run.json"));
    let provider = yaml(&path_of("provisioning").join("dashboards/swarmscope.yml"));
    assert_eq!(
        provider["providers"][0]["options"]["path"],
        json!(folder.join("grafana/dashboards"))
    );
    let check =
        finish(&mut swarmscope(&["check", "--config.file", text(&folder.join("swarmscope.yml"))]));
    assert!(check.stdout.contains("localhost:1"), "{}", check.stderr);
}

#[test]
fn repeated_paths_add_up_and_each_is_written_and_mounted_once() {
    let root = tempfile::tempdir().unwrap();
    let at = |path: &str| root.path().canonicalize().unwrap().join(path);
    write(at("list.yml"), "rounds.file: [a/1.csv, 'b/2,3.csv', a/1.csv]\ntensorboard.logdir: c,d");
    let flags = "--rounds.file=a/1.csv --tensorboard.logdir=c,d --log.level=warn init out \
        --rounds.file=b/2,3.csv --rounds.file=./a/1.csv --tensorboard.logdir=c,d/ --log.level=warn";
    for arguments in [flags, "init out --force --config.file=list.yml"] {
        let arguments: Vec<_> = arguments.split(' ').collect();
        let done = finish(swarmscope(&arguments).current_dir(&root));
        assert_eq!(done.status, 0, "{}", done.stderr);
        let settings = yaml(&at("out/swarmscope.yml"));
        assert_eq!(settings["rounds"]["file"], json!([at("a/1.csv"), at("b/2,3.csv")]));
        assert_eq!(settings["tensorboard"]["logdir"], json!(at("c,d")));
        let volumes = &yaml(&at("out/docker-compose.yml"))["services"]["swarmscope"]["volumes"];
        let mounted = volumes.as_array().unwrap().iter().filter_map(|it| it["source"].as_str());
        assert_eq!(mounted.map(Path::new).collect::<Vec<_>>(), ["a", "b", "c,d"].map(at));
    }
}

#[test]
fn nothing_is_overwritten_or_half_written_without_force() {
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("grafana/grafana.ini");
    write(&own, "mine");
    finish(&mut swarmscope(&["init", text(folder.path())]))
        .assert_refused(&["grafana.ini", "--force"]);
    assert_eq!(
        (&*read_to_string(&own).unwrap(), folder.path().read_dir().unwrap().count()),
        ("mine", 1)
    );

    assert_eq!(finish(&mut swarmscope(&["init", "--force", text(folder.path())])).status, 0);
    assert_ne!(read_to_string(&own).unwrap(), "mine");
    for settings in ["swarmscope.yml", "systemd/swarmscope.yml"] {
        let file = folder.path().join(settings);
        assert_eq!(
            finish(&mut swarmscope(&["check", "--no-collector.gpu", "--config.file", text(&file)]))
                .status,
            0
        );
    }
}

#[test]
fn adding_a_node_keeps_the_settings_the_other_nodes_and_a_copy_of_each_edit() {
    let folder = tempfile::tempdir().unwrap();
    let at = |path: &str| folder.path().join(path);
    let init = |flags: &[&str]| {
        let done = finish(swarmscope(&["init", text(folder.path())]).args(flags));
        assert_eq!(done.status, 0, "{}", done.stderr);
        done.stdout
    };
    let append = |path: &str, more: &str| {
        let edited = read_to_string(at(path)).unwrap() + more;
        write(at(path), &edited);
        edited
    };
    let said = init(&["--sd.targets=gpu[1-2]", "--dask.address=localhost:1"]);
    assert!(said.contains("install.sh --node") && !said.contains("edits"), "{said}");
    let rules = append("prometheus/rules/alerts.yml", "# mine\n");
    append("prometheus/targets/nodes.yml", "    - by-hand:21900 # rack 2\n");
    append("swarmscope.yml", "limits: {series: 7}\n");

    let said = init(&["--force", "--sd.targets=gpu3"]);
    let edited = "backup/1:\n\n  prometheus/rules/alerts.yml\n  swarmscope.yml\n";
    assert!(said.contains(edited) && !said.contains("  prometheus/targets/"), "{said}");
    assert_eq!(read_to_string(at("backup/1/prometheus/rules/alerts.yml")).unwrap(), rules);
    for file in ["swarmscope.yml", "systemd/swarmscope.yml"] {
        let settings = yaml(&at(file));
        assert_eq!(settings["dask"]["address"], "localhost:1");
        assert_eq!(settings["limits"]["series"], 7);
        assert_eq!(settings["sd"]["targets"], json!(["gpu[1-2]", "gpu3"]));
    }
    assert_eq!(yaml(&at("systemd/node.yml")), json!({"web": {"listen-address": ":21900"}}));
    let nodes = yaml(&at("prometheus/targets/nodes.yml"));
    assert_eq!(nodes[0]["targets"][3], "by-hand:21900");
    assert_eq!(nodes[1]["targets"], json!(["gpu3:21900"]));
    let exporter =
        Exporter::start(&mut swarmscope(&["--config.file", text(&at("swarmscope.yml"))]));
    let groups: Value = serde_json::from_slice(&exporter.request("GET /sd", "").body).unwrap();
    assert_eq!(groups[0]["targets"], json!(["gpu1:21900", "gpu2:21900", "gpu3:21900"]));

    // With nothing new, nothing is touched.
    init(&["--force"]);
    assert!(!at("backup/2").exists());
}

#[test]
fn health_tells_whether_the_exporter_answers() {
    let exporter = Exporter::start(&mut swarmscope(&[]));
    let mut health = swarmscope(&["health", "--web.listen-address", &exporter.address]);
    assert_eq!(finish(&mut health).status, 0);
    drop(exporter);
    assert_eq!(finish(&mut health).status, 1);
}
