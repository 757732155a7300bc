//! Errors that the memory controllers found.

use std::path::Path;

use crate::metrics::{Family, Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    CONTROLLER: Counter "node_edac_*_errors_total" [controller]
        "Correctable and uncorrectable memory errors.";
    ROW: Counter "node_edac_csrow_*_errors_total" [controller, csrow] "The same, by chip-select row.";
    CHANNEL: Counter "node_edac_channel_*_errors_total" [controller, csrow, channel, dimm_label]
        "The same, by channel.";
}

const KINDS: [(&str, &str); 2] = [("ce", "correctable"), ("ue", "uncorrectable")];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let root = setup.paths.sysfs.join("devices/system/edac/mc");
    from_fn(move |reader, out| {
        for (controller, folder) in reader.numbered(&root, "mc").unwrap_or_default() {
            read_errors(&CONTROLLER, &[&controller], &folder, "*_count", reader, out);
            read_errors(&ROW, &[&controller, "unknown"], &folder, "*_noinfo_count", reader, out);
            for (row, folder) in reader.numbered(&folder, "csrow")? {
                read_errors(&ROW, &[&controller, &row], &folder, "*_count", reader, out);
                for file in reader.list(&folder)? {
                    let channel =
                        file.strip_prefix("ch").and_then(|rest| rest.strip_suffix("_ce_count"));
                    let Some(channel) = channel else { continue };
                    let dimm =
                        dimm_label(reader.attribute(&folder, &format!("ch{channel}_dimm_label")));
                    let labels = [&controller, &row, channel, &dimm];
                    read_errors(
                        &CHANNEL,
                        &labels,
                        &folder,
                        &format!("ch{channel}_*_count"),
                        reader,
                        out,
                    );
                }
            }
        }
        Ok(())
    })
}

/// The `*` in `files` stands for the kind of error.
fn read_errors(
    family: &'static Family,
    labels: &[&str],
    folder: &Path,
    files: &str,
    reader: &mut Reader,
    out: &mut Samples,
) {
    for (short, key) in KINDS {
        out.push_keyed_some(family, key, labels, reader.number(folder, &files.replace('*', short)));
    }
}

/// node_exporter spells `mc#0csrow#1channel#2` as `mc0_csrow1_channel2`.
fn dimm_label(text: Option<String>) -> String {
    let text = text.as_deref().unwrap_or("unknown");
    text.replace('#', "").replace("csrow", "_csrow").replace("channel", "_channel")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::host::collector::read_tree;

    #[test]
    fn a_channel_is_named_by_its_dimm_and_may_lack_a_count() {
        let (out, _) = read_tree(
            open,
            &[
                ("devices/system/edac/mc/mc0/csrow1/ch2_ce_count", "7\n"),
                ("devices/system/edac/mc/mc0/csrow1/ch2_dimm_label", "mc#0csrow#1channel#2\n"),
            ],
        );
        let labels = ["0", "1", "2", "mc0_csrow1_channel2"];
        assert_eq!(out.get("node_edac_channel_correctable_errors_total", &labels), Some(7.0));
        assert_eq!(out.len(), 1);
    }
}
