//! Generates the reference pages from the declarations, and fails when a committed page is stale.

use std::collections::HashSet;
use std::fmt::Write;

use crate::config::{COLLECTOR_OPTIONS, SETTINGS};
use crate::gather::catalog::{all_families, sections};
use crate::metrics::{Family, FamilyKind};
use crate::testing::assert_generated;

const NOTICE: &str = "<!-- Generated from the source by `UPDATE=1 cargo test --lib`. -->";

#[test]
fn the_metrics_page_is_current() {
    let mut page = format!(
        "# Metrics\n\n{NOTICE}\n\nValues are in base units. A reading that cannot be taken has no \
         series: it is never 0, NaN or an old value.\nA `*` stands for a key from the kernel, as in \
         `node_memory_MemTotal_bytes`.\n"
    );
    for (title, families) in sections() {
        writeln!(page, "\n## {title}\n\n| Name | Type | Labels | Meaning |\n|---|---|---|---|")
            .unwrap();
        for Family { name, help, kind, labels } in families {
            let labels: Vec<_> = labels.iter().map(|label| format!("`{label}`")).collect();
            let kind = format!("{kind:?}").to_lowercase();
            writeln!(page, "| `{name}` | {kind} | {} | {help} |", labels.join(", ")).unwrap();
        }
    }
    assert_generated("docs/metrics.md", &page);
}

#[test]
fn the_settings_table_is_current() {
    let page = include_str!("../../docs/settings.md");
    let (prose, _) = page.split_once(NOTICE).unwrap();
    let mut page = format!("{prose}{NOTICE}\n\n| Flag | Default | Meaning |\n|---|---|---|\n");
    for setting in SETTINGS.iter().chain(COLLECTOR_OPTIONS) {
        let default = if setting.name == "host.backend" { "procfs" } else { setting.default };
        let default = if default.is_empty() {
            String::new()
        } else {
            format!("`{}`", default.replace('|', r"\|"))
        };
        writeln!(page, "| `--{}` | {default} | {} |", setting.name, setting.help).unwrap();
    }
    assert_generated("docs/settings.md", &page);
}

#[test]
#[cfg(target_os = "linux")]
fn the_packaged_man_page_is_current() {
    let mut page = Vec::new();
    clap_mangen::Man::new(super::command()).render(&mut page).unwrap();
    assert_generated("packaging/swarmscope.1", &String::from_utf8(page).unwrap());
}

#[test]
fn names_are_valid_and_unique_and_rounds_never_cross_participants() {
    let mut seen = HashSet::new();
    for Family { name, kind, labels, .. } in all_families() {
        assert!(seen.insert(name), "{name} is declared twice");
        assert!(name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_*".contains(&b)), "{name}");
        let is_own_counter = *kind == FamilyKind::Counter && !name.starts_with("DCGM_");
        assert_eq!(name.ends_with("_total"), is_own_counter, "{name}");
        assert!(!(labels.contains(&"round") && labels.contains(&"participant")), "{name}");
    }
}

#[test]
fn the_command_line_is_consistent() {
    super::command().debug_assert();
}
