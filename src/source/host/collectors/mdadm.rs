//! Software RAID arrays.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    STATE: Gauge "node_md_state" [device, state] "1 for the array's state.";
    DISKS: Gauge "node_md_disks" [device, state] "Active, failed and spare disks.";
    REQUIRED: Gauge "node_md_disks_required" [device] "Disks in the whole array.";
    BLOCKS: Gauge "node_md_blocks" [device] "Size in KiB.";
    SYNCED: Gauge "node_md_blocks_synced" [device] "KiB that are in sync.";
    RAID_DISKS: Gauge "node_md_raid_disks" [device] "Disks in the whole array, from /sys.";
    DEGRADED: Gauge "node_md_degraded" [device] "Disks that the array lacks.";
}

/// The word in `mdstat` for work in progress, and the state that it gives.
const ACTIVITIES: [(&str, &str); 4] = [
    ("recovery", "recovering"),
    ("reshape", "reshaping"),
    ("check", "check"),
    ("resync", "resync"),
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let (mut mdstat, block) =
        (KernelFile::new(setup.paths.procfs.join("mdstat")), setup.paths.sysfs.join("block"));
    from_fn(move |reader, out| {
        parse(&reader.text(&mut mdstat)?, out);
        for (device, folder) in reader.folders(&block, "md").unwrap_or_default() {
            let Some(level) = reader.attribute(&folder, "md/level") else { continue };
            // During a reshape, the file holds a text such as `5 (4)`.
            let disks = reader
                .attribute(&folder, "md/raid_disks")
                .and_then(|text| count(text.split(' ').next()?));
            let is_array = !["", "container"].contains(&&*level);
            out.push_some(&RAID_DISKS, &[&device], disks.filter(|_| is_array));
            // An array without redundancy has no such file, and cannot run degraded.
            let is_redundant = level.starts_with("raid") && level != "raid0";
            let lacking =
                if is_redundant { reader.number(&folder, "md/degraded") } else { Some(0.0) };
            out.push_some(&DEGRADED, &[&device], lacking);
        }
        Ok(())
    })
}

/// An array has a line such as `md0 : active raid1 sda[0] sdb[1](F)`, and indented ones after it.
pub fn parse(text: &str, out: &mut Samples) {
    let mut rest = lines(text).peekable();
    while let Some(line) = rest.next() {
        let details: Vec<_> =
            std::iter::from_fn(|| rest.next_if(|line| line.starts_with(' '))).collect();
        if let Some((device, members)) = line.split_once(" : ")
            && line.starts_with("md")
            && let [status, progress @ ..] = &details[..]
        {
            parse_array(device, members, status, progress, out);
        }
    }
}

fn parse_array(device: &str, members: &str, status: &str, progress: &[&str], out: &mut Samples) {
    let activity = progress.iter().find_map(|line| {
        ACTIVITIES.iter().find(|(word, _)| line.contains(word)).map(|&(_, state)| (state, line))
    });
    let state = activity.map(|(state, _)| state).or(members.split(' ').next());
    for known in ["active", "inactive", "recovering", "resync", "check"] {
        out.push(&STATE, &[device, known], (state == Some(known)).into());
    }

    let marked = |mark| members.matches(mark).count() as f64;
    let disks = if members.contains("raid0") || members.contains("linear") {
        Some((marked("["), marked("[")))
    } else if members.starts_with("inactive") {
        Some((0.0, 0.0))
    } else {
        fraction(status, ['[', ']'])
    };
    out.push_some(&REQUIRED, &[device], disks.map(|(required, _)| required));
    out.push_some(&DISKS, &[device, "active"], disks.map(|(_, active)| active));
    out.push(&DISKS, &[device, "failed"], marked("(F)"));
    out.push(&DISKS, &[device, "spare"], marked("(S)"));

    let blocks = status.split_ascii_whitespace().next().and_then(count);
    // A delayed or pending sync has no fraction.
    let synced = activity.map(|(_, line)| fraction(line, ['(', ')']).map_or(0.0, |(done, _)| done));
    out.push_some(&BLOCKS, &[device], blocks);
    out.push_some(&SYNCED, &[device], synced.or(blocks));
}

/// The first `a/b` between these brackets.
fn fraction(line: &str, brackets: [char; 2]) -> Option<(f64, f64)> {
    line.split(brackets)
        .find_map(|part| part.split_once('/').and_then(|(a, b)| count(a).zip(count(b))))
}
