use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::exporter::{finish, swarmscope};
use crate::support::{append, text, write};

#[test]
fn hostile_names_stay_text_in_tables_and_csv() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("=run\x1b[2J.jsonl");
    write(&file, "{\"round\": 1, \"client\": \"=host\\u001b[2J\", \"=m\\u001b[2J\": -1.5}\n");
    for (command, name) in [("rounds", "=run"), ("rounds", "=m"), ("nodes", "=host")] {
        let print =
            |format| finish(&mut swarmscope(&[command, "--rounds.file", text(&file), format]));
        let (table, csv) = (print("--format=table").stdout, print("--format=csv").stdout);
        assert!(table.contains(name) && !table.contains('\x1b'), "{table:?}");
        assert!(csv.contains(&format!("'{name}")) && !csv.contains('\x1b'), "{csv:?}");
    }
}

#[test]
fn piped_output_is_complete_and_a_closed_pipe_is_no_error() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("long.csv");
    let rows: Vec<_> = (0..20_000).map(|round| format!("{round},1\n")).collect();
    write(&file, format!("round,loss\n{}", rows.concat()));
    let mut command = swarmscope(&["rounds", "--rounds.file", text(&file)]);
    assert_eq!(finish(&mut command).stdout.lines().count(), 20_001);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn watch_shows_a_new_round() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("live.csv");
    write(&file, "round,loss\n1,0.5\n");
    let mut command = swarmscope(&["rounds", "--watch", "--rounds.file", text(&file)]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.nth(1).unwrap();
    append(&file, "2,0.25\n");
    let second = lines.nth(2).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(first.ends_with("0.5") && second.ends_with("0.25"), "{first}\n{second}");
}

#[test]
fn completions_and_the_man_page_name_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = finish(&mut swarmscope(&["completions", shell])).stdout;
        assert!(script.contains("best-gpu") && script.contains("manta.address"), "{shell}");
    }
    let page = finish(&mut swarmscope(&["man"])).stdout;
    assert!(page.contains(".TH ") && page.contains("manta.address") && page.contains("exec"));
}
