//! Flags, the environment and the config file.

use crate::support::exporter::{Finished, finish, swarmscope};
use crate::support::{fixture, text, write};

fn check_with(content: impl AsRef<[u8]>, flags: &[&str], variables: &[(&str, &str)]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("swarmscope.yml");
    write(&file, content);
    std::os::unix::fs::symlink(fixture("host/proc"), folder.path().join("tree")).unwrap();
    finish(
        swarmscope(&["--config.file", text(&file), "check"]).args(flags).envs(variables.to_vec()),
    )
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let file = "no-collector:\n  host: true\n  gpu: yes\n";
    let reads_host = |flags: &[&str], variable| {
        check_with(file, flags, &[("SWARMSCOPE_NO_COLLECTOR_HOST", variable)])
            .stdout
            .contains("host")
    };
    assert!(!reads_host(&[], ""));
    assert!(reads_host(&[], "false"));
    assert!(!reads_host(&["--no-collector.host"], "false"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean =
        "# café\nno-collector:\n  gpu: true\npath:\n  procfs: tree\nmanta:\n  # address: x\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<_> = clean.chars().map(|character| character as u8).collect();
    for bytes in
        [clean.into(), windows.into_bytes(), utf16, latin1, clean.replace('\n', "\r").into()]
    {
        let done = check_with(bytes, &[], &[]);
        assert_eq!(
            (done.status, &*done.stdout),
            (0, "settings     ok\nhost         ok\n"),
            "{}",
            done.stderr
        );
    }
    for empty in ["", "# nothing yet\n", "---\n"] {
        assert_eq!(check_with(empty, &["--no-collector.gpu"], &[]).status, 0);
    }
}

#[test]
fn a_bad_file_gets_its_line_cause_and_remedy() {
    for (content, parts) in [
        (
            "log:\n  level: info\nmanta:\n  adress: a:1\n",
            &["line 4", "`manta.adress`", "`manta.address`"][..],
        ),
        ("mantra:\n  address: a:1\n", &["line 1", "`manta`"]),
        ("manta:\naddress: a:1\n", &["line 2", "`manta.address`"]),
        ("\nlog:\n  level: loud\n", &["line 3", "`loud`", "debug"]),
        ("limits:\n  series: 50.5\n", &["line 2", "whole number"]),
        ("log:\n  level: info\n  level: warn\n", &["line 3", "twice"]),
        ("log:\n  level: [info]\n", &["line 2", "not a list"]),
        ("manta: a:1\n", &["line 1", "`manta.address`"]),
        ("log:\n\tlevel: info\n", &["line 2", "tabs"]),
        ("log: {}\r\nmanta: {token:hunter2}", &["line 2", "`manta.token-file`"]),
        ("\rmanta.profile: !!int hunter2", &["line 2", "tag"]),
        ("log:\n\u{a0}\u{a0}level: info", &["line 2", "no-break space"]),
        ("l\0o\0g\0:\0", &["line 1", "as UTF-8"]),
        ("log:\n---\nlog:\n", &["one YAML document"]),
        ("manta:\n  token: hunter2\n", &["line 2", "`manta.token-file`"]),
    ] {
        let done = check_with(content, &[], &[]);
        done.assert_refused(&[&["swarmscope.yml"], parts].concat());
        assert!(!done.stderr.contains("hunter2"));
    }
}

#[test]
fn a_bad_flag_or_variable_gets_one_line() {
    for (flags, parts) in [
        (&["--manta.adress=a:1"][..], &["--manta.adress", "--manta.address"][..]),
        (&["--manta.address=manager"], &["no port", "50051"]),
        (&["--limits.series=-1"], &["--limits.series", "whole number"]),
        (&["--path.procfs=/nonexistent"], &["--path.procfs", "not a folder"]),
        (&["--config.file=/nonexistent.yml"], &["/nonexistent.yml", "No such file"]),
        (&["--config.file=/dev/zero"], &["larger than 1 MiB"]),
        (
            &["--manta.address=localhost:1", "--manta.token-file=/nonexistent"],
            &["/nonexistent", "permissions"],
        ),
        (&["--log.level=warn", "--log.level=info"], &["--log.level", "repeated", "remove"]),
        (&["--log.level=warn", "check", "--log.level=info"], &["--log.level", "repeated"]),
        (&["--no-collector.gpu", "--no-collector.gpu=false"], &["--no-collector.gpu", "repeated"]),
        (&["--config.file=a", "--config.file=b"], &["--config.file", "repeated"]),
        (&["--rounds.file=", "--rounds.file=a"], &["--rounds.file", "empty"]),
        (&["rounds", "--format=csv", "--format=json"], &["--format", "repeated", "once"]),
        (&["rounds", "--format=xml"], &["`xml`", "--format", "json"]),
        (&["resources", "--best-gpu", "--watch"], &["--best-gpu", "--watch", "remove one"]),
        (&["chek"], &["`chek`", "nearest is check"]),
        (&["init"], &["DIR", "missing"]),
        (&["--log.level"], &["--log.level", "--help"]),
    ] {
        finish(&mut swarmscope(flags)).assert_refused(parts);
    }
    finish(swarmscope(&[]).env("SWARMSCOPE_LOG_LEVEL", "a\nb"))
        .assert_refused(&["SWARMSCOPE_LOG_LEVEL"]);
}

#[test]
fn a_mistyped_variable_is_pointed_out_and_an_unrelated_one_is_not() {
    let done = check_with(
        "",
        &["--no-collector.gpu"],
        &[("SWARMSCOPE_MANTA_ADRESS", "a:1"), ("SWARMSCOPE_PORT", "1")],
    );
    assert!(done.stderr.contains("did you mean SWARMSCOPE_MANTA_ADDRESS"));
    assert_eq!((done.status, done.stderr.lines().count()), (0, 1));
}
