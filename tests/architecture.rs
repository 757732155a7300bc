//! The rules of `docs/architecture.md`, checked on the source.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

/// Each folder may import those on later lines, and none on its own line.
fn layers() -> Vec<Vec<&'static str>> {
    let page = include_str!("../docs/architecture.md");
    let table = page.split_once("| Folders |").unwrap().1.lines().skip(2);
    let cells = table.map_while(|row| row.split('|').nth(1));
    cells.map(|cell| cell.split('`').skip(1).step_by(2).collect()).collect()
}

/// Each file's path below `src`, and its text.
fn sources() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut unseen, mut files) = (vec![root.clone()], Vec::new());
    while let Some(path) = unseen.pop() {
        if path.is_dir() {
            unseen.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            files.push((path.strip_prefix(&root).unwrap().to_owned(), text));
        }
    }
    files
}

/// The paths that a file names from the crate's root, cut to two levels. `super` counts too.
fn imports(file: &Path, text: &str) -> Vec<Vec<String>> {
    let module = file.with_extension("");
    let module: Vec<_> =
        module.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod").collect();
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?m)(\bcrate::|^(?:pub )?use (?:super::)+)(\{[^;]*\}|\w+)(?:::(\{[^;]*\}|\w+))?",
        )
        .unwrap()
    });
    let names = |list: &str| -> Vec<String> {
        let items = list.trim_matches(['{', '}']).split(',');
        items.map(|item| item.trim().split("::").next().unwrap().to_owned()).collect()
    };
    let mut found = Vec::new();
    for path in PATTERN.captures_iter(text) {
        let kept = match path[1].matches("super").count() {
            0 => 0,
            up => module.len() - up,
        };
        for first in names(&path[2]) {
            for second in names(path.get(3).map_or("", |part| part.as_str())) {
                let parts = module[..kept].iter().map(|&part| part.to_owned());
                found.push(parts.chain([first.clone(), second]).take(2).collect());
            }
        }
    }
    found
}

fn faults(file: &Path, text: &str) -> Vec<String> {
    let own = file.with_extension("");
    let own: Vec<_> = own.iter().map(|part| part.to_str().unwrap()).collect();
    if ["lib", "main", "fuzz", "testing"].contains(&own[0]) {
        return Vec::new();
    }
    let layers = layers();
    let layer = |name: &str| layers.iter().position(|line| line.contains(&name));
    let own_layer = layer(own[0]).unwrap_or_else(|| panic!("{} is in no layer", own[0]));
    let is_wrong = |path: &Vec<String>| match (own[0], &*path[0]) {
        ("source", "source") => own[1] != "mod" && own[1] != path[1],
        (_, "testing") => false,
        (from, to) => from != to && layer(to).is_none_or(|to| to <= own_layer),
    };
    let wrong = imports(file, text).into_iter().filter(is_wrong);
    wrong.map(|path| format!("{} imports {}", file.display(), path.join("::"))).collect()
}

#[test]
fn no_folder_imports_upward_and_no_source_imports_another() {
    let all: Vec<_> = sources().iter().flat_map(|(file, text)| faults(file, text)).collect();
    assert!(all.is_empty(), "{all:#?}");
}

#[test]
fn each_way_of_writing_a_wrong_import_is_seen() {
    for (file, text) in [
        ("model/runs/run.rs", "use crate::http::Api;"),
        ("model/runs/run.rs", "use crate::{metrics, views};"),
        ("model/mod.rs", "use super::io::Heartbeat;"),
        ("source/ray/mod.rs", "use super::dask::Dask;"),
        ("source/ray/mod.rs", "let _ = crate::source::{ray, dask};"),
    ] {
        assert_eq!(faults(Path::new(file), text).len(), 1, "{text}");
    }
}

#[test]
fn a_type_that_other_modules_use_says_what_it_is() {
    let files = sources();
    let statements = files.iter().flat_map(|(_, text)| text.split("use ").skip(1));
    let paths = statements.filter_map(|rest| Some(rest.split_once(';')?.0));
    let own = paths
        .filter(|path| ["crate::", "super::", "self::"].iter().any(|root| path.starts_with(root)));
    let used: HashSet<_> =
        own.flat_map(|path| path.split(|c: char| !c.is_alphanumeric())).collect();
    let mut bare = Vec::new();
    for (file, text) in &files {
        let lines: Vec<_> = text.lines().filter(|line| !line.starts_with("#[")).collect();
        for pair in lines.windows(2).filter(|pair| !pair[0].starts_with("///")) {
            let words: Vec<_> = pair[1].split(|c: char| !c.is_alphanumeric()).collect();
            if let ["pub", "struct" | "enum" | "trait" | "type", name, ..] = words[..]
                && used.contains(name)
            {
                bare.push(format!("{}: {name}", file.display()));
            }
        }
    }
    assert!(bare.is_empty(), "{bare:#?}");
}

#[test]
fn the_readers_of_runs_open_files_only_through_input_path() {
    let readers = [
        "format/console",
        "format/document",
        "format/dvclive.rs",
        "format/events",
        "format/mlflow",
        "format/nvflare",
        "format/sacred.rs",
        "format/table",
        "format/trainer_state",
        "format/wandb",
        "io/rotated.rs",
        "io/tail.rs",
        "io/walker",
        "source/files",
    ];
    let opens = Regex::new(r"\bFile::o|OpenOptions|fs::read|read_dir\(|read_small_file").unwrap();
    let mut wrong = sources();
    wrong.retain(|(file, text)| {
        let before_tests = text.split("mod tests {").next().unwrap();
        readers.iter().any(|reader| file.starts_with(reader))
            && !file.to_str().unwrap().ends_with("tests.rs")
            && opens.is_match(before_tests)
    });
    assert_eq!(Vec::from_iter(wrong.into_iter().map(|(file, _)| file)), [] as [PathBuf; 0]);
}

#[test]
fn no_two_files_define_a_type_of_the_same_name() {
    let definition =
        Regex::new(r"(?m)^(?:pub(?:\(\w+\))? )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let (mut first_in, mut repeated) = (HashMap::new(), Vec::new());
    for (file, text) in sources() {
        for name in definition.captures_iter(&text).map(|found| found[1].to_owned()) {
            let first = first_in.entry(name.clone()).or_insert_with(|| file.clone());
            if *first != file {
                repeated.push(format!("{name}: {} and {}", first.display(), file.display()));
            }
        }
    }
    assert!(first_in.contains_key("Config") && repeated.is_empty(), "{repeated:#?}");
}
