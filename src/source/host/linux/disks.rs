//! `/proc/diskstats`, and each disk's identity from udev.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::kernel_file::read_once;
use super::parse::{count, lines};
use crate::metrics::{Family, Samples};
use crate::source::host::families as f;

/// Disks are rarely renamed or reformatted, so udev's files are not read at every scrape.
const IDENTITY_LIFETIME: Duration = Duration::from_secs(60);
const SECTOR_BYTES: f64 = 512.0;
const MILLISECOND: f64 = 0.001;

static COLUMNS: [(&Family, f64); 17] = [
    (&f::DISK_READS, 1.0),
    (&f::DISK_READS_MERGED, 1.0),
    (&f::DISK_READ_BYTES, SECTOR_BYTES),
    (&f::DISK_READ_TIME, MILLISECOND),
    (&f::DISK_WRITES, 1.0),
    (&f::DISK_WRITES_MERGED, 1.0),
    (&f::DISK_WRITTEN_BYTES, SECTOR_BYTES),
    (&f::DISK_WRITE_TIME, MILLISECOND),
    (&f::DISK_IO_NOW, 1.0),
    (&f::DISK_IO_TIME, MILLISECOND),
    (&f::DISK_IO_TIME_WEIGHTED, MILLISECOND),
    (&f::DISK_DISCARDS, 1.0),
    (&f::DISK_DISCARDS_MERGED, 1.0),
    (&f::DISK_DISCARDED, 1.0),
    (&f::DISK_DISCARD_TIME, MILLISECOND),
    (&f::DISK_FLUSHES, 1.0),
    (&f::DISK_FLUSH_TIME, MILLISECOND),
];

type Properties = BTreeMap<String, String>;

pub struct Disks {
    udev_data: PathBuf,
    identities: BTreeMap<(u32, u32), Properties>,
    identities_since: Instant,
}

impl Disks {
    pub fn new(udev_data: PathBuf) -> Self {
        Self { udev_data, identities: BTreeMap::new(), identities_since: Instant::now() }
    }

    pub fn parse_diskstats(&mut self, text: &str, out: &mut Samples) {
        if self.identities_since.elapsed() > IDENTITY_LIFETIME {
            self.identities.clear();
            self.identities_since = Instant::now();
        }
        for line in lines(text) {
            let mut words = line.split_ascii_whitespace();
            let [Some(major), Some(minor), Some(device)] = [(); 3].map(|()| words.next()) else {
                continue;
            };
            if is_partition_or_virtual(device) {
                continue;
            }
            let (Ok(major_number), Ok(minor_number)) = (major.parse(), minor.parse()) else {
                continue;
            };
            for ((family, unit), word) in COLUMNS.iter().zip(words) {
                out.push_some(family, &[device], count(word).map(|value| value * unit));
            }
            let properties =
                self.identities.entry((major_number, minor_number)).or_insert_with(|| {
                    let file = self.udev_data.join(format!("b{major}:{minor}"));
                    parse_udev(&read_once(&file).unwrap_or_default())
                });
            push_identity([device, major, minor], properties, out);
        }
    }
}

/// node_exporter's default: `^(ram|loop|fd|(h|s|v|xv)d[a-z]|nvme\d+n\d+p)\d+$`.
fn is_partition_or_virtual(device: &str) -> bool {
    fn without_number(name: &str) -> Option<&str> {
        Some(name.trim_end_matches(|c: char| c.is_ascii_digit())).filter(|s| s.len() < name.len())
    }
    let Some(stem) = without_number(device) else { return false };
    let controller = || without_number(without_number(stem.strip_suffix('p')?)?.strip_suffix('n')?);
    let disk = stem.strip_suffix(|letter: char| letter.is_ascii_lowercase());
    matches!(stem, "ram" | "loop" | "fd")
        || matches!(disk, Some("hd" | "sd" | "vd" | "xvd"))
        || controller() == Some("nvme")
}

pub fn parse_udev(text: &str) -> Properties {
    let pairs = lines(text).filter_map(|line| line.strip_prefix("E:")?.split_once('='));
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

pub fn push_identity(
    [device, major, minor]: [&str; 3],
    properties: &Properties,
    out: &mut Samples,
) {
    let get = |key: &str| properties.get(key).map_or("", String::as_str);
    let serial = properties.get("SCSI_IDENT_SERIAL").map_or(get("ID_SERIAL_SHORT"), String::as_str);
    let [path, wwn, model, revision] = ["ID_PATH", "ID_WWN", "ID_MODEL", "ID_REVISION"].map(get);
    out.push(&f::DISK_INFO, &[device, major, minor, path, wwn, model, serial, revision], 1.0);

    let [kind, usage, uuid, version] =
        ["ID_FS_TYPE", "ID_FS_USAGE", "ID_FS_UUID", "ID_FS_VERSION"].map(get);
    if !kind.is_empty() {
        out.push(&f::DISK_FILESYSTEM_INFO, &[device, kind, usage, uuid, version], 1.0);
    }
    let [name, uuid, group, volume, layer] =
        ["DM_NAME", "DM_UUID", "DM_VG_NAME", "DM_LV_NAME", "DM_LV_LAYER"].map(get);
    if !name.is_empty() {
        out.push(&f::DISK_MAPPER_INFO, &[device, name, uuid, group, volume, layer], 1.0);
    }
    for (key, property) in [
        ("write_cache", "ID_ATA_WRITE_CACHE"),
        ("write_cache_enabled", "ID_ATA_WRITE_CACHE_ENABLED"),
        ("rotation_rate_rpm", "ID_ATA_ROTATION_RATE_RPM"),
    ] {
        if let Some(value) = count(get(property)) {
            out.push_keyed(&f::DISK_ATA, key, &[device], value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_partition_or_virtual;

    #[test]
    fn whole_disks_are_kept_and_partitions_are_not() {
        for kept in ["sda", "sdaa", "nvme0n1", "nvme10n12", "dm-0", "md127", "mmcblk0", "sr0"] {
            assert!(!is_partition_or_virtual(kept), "{kept}");
        }
        for dropped in ["sda1", "xvdb12", "nvme0n1p2", "loop7", "ram0", "fd0"] {
            assert!(is_partition_or_virtual(dropped), "{dropped}");
        }
    }
}
