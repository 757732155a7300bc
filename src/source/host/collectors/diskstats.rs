//! `/proc/diskstats`, and each disk's identity from udev.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::config::Paths;
use crate::metrics::{Family, Samples, families};
use crate::source::host::cached_filter::CachedFilter;
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    DISK_INFO: Gauge "node_disk_info" [device, major, minor, path, wwn, model, serial, revision, rotational]
        "A block device's identity.";
    DISK_FILESYSTEM_INFO: Gauge "node_disk_filesystem_info" [device, type, usage, uuid, version]
        "The filesystem on a block device.";
    DISK_MAPPER_INFO: Gauge "node_disk_device_mapper_info"
        [device, name, uuid, vg_name, lv_name, lv_layer] "A device-mapper volume's identity.";
    DISK_ATA: Gauge "node_disk_ata_*" [device] "An ATA disk's write cache and rotation rate.";
    DISK_READS: Counter "node_disk_reads_completed_total" [device] "Reads completed.";
    DISK_READS_MERGED: Counter "node_disk_reads_merged_total" [device] "Reads merged.";
    DISK_READ_BYTES: Counter "node_disk_read_bytes_total" [device] "Bytes read.";
    DISK_READ_TIME: Counter "node_disk_read_time_seconds_total" [device] "Time taken by reads.";
    DISK_WRITES: Counter "node_disk_writes_completed_total" [device] "Writes completed.";
    DISK_WRITES_MERGED: Counter "node_disk_writes_merged_total" [device] "Writes merged.";
    DISK_WRITTEN_BYTES: Counter "node_disk_written_bytes_total" [device] "Bytes written.";
    DISK_WRITE_TIME: Counter "node_disk_write_time_seconds_total" [device] "Time taken by writes.";
    DISK_IO_NOW: Gauge "node_disk_io_now" [device] "Requests in progress.";
    DISK_IO_TIME: Counter "node_disk_io_time_seconds_total" [device] "Time busy.";
    DISK_IO_TIME_WEIGHTED: Counter "node_disk_io_time_weighted_seconds_total" [device]
        "Time busy, multiplied by the requests in progress.";
    DISK_DISCARDS: Counter "node_disk_discards_completed_total" [device] "Discards completed.";
    DISK_DISCARDS_MERGED: Counter "node_disk_discards_merged_total" [device] "Discards merged.";
    DISK_DISCARDED: Counter "node_disk_discarded_sectors_total" [device] "Sectors discarded.";
    DISK_DISCARD_TIME: Counter "node_disk_discard_time_seconds_total" [device]
        "Time taken by discards.";
    DISK_FLUSHES: Counter "node_disk_flush_requests_total" [device] "Flushes completed.";
    DISK_FLUSH_TIME: Counter "node_disk_flush_requests_time_seconds_total" [device]
        "Time taken by flushes.";
}

/// Disks are rarely renamed or reformatted, so udev's files are not read at every scrape.
const IDENTITY_LIFETIME: Duration = Duration::from_secs(60);
/// The key under which `queue/rotational` from `/sys` is stored among udev's properties.
const ROTATIONAL: &str = "rotational";
const SECTOR_BYTES: f64 = 512.0;
const MILLISECOND: f64 = 0.001;

static COLUMNS: [(&Family, f64); 17] = [
    (&DISK_READS, 1.0),
    (&DISK_READS_MERGED, 1.0),
    (&DISK_READ_BYTES, SECTOR_BYTES),
    (&DISK_READ_TIME, MILLISECOND),
    (&DISK_WRITES, 1.0),
    (&DISK_WRITES_MERGED, 1.0),
    (&DISK_WRITTEN_BYTES, SECTOR_BYTES),
    (&DISK_WRITE_TIME, MILLISECOND),
    (&DISK_IO_NOW, 1.0),
    (&DISK_IO_TIME, MILLISECOND),
    (&DISK_IO_TIME_WEIGHTED, MILLISECOND),
    (&DISK_DISCARDS, 1.0),
    (&DISK_DISCARDS_MERGED, 1.0),
    (&DISK_DISCARDED, 1.0),
    (&DISK_DISCARD_TIME, MILLISECOND),
    (&DISK_FLUSHES, 1.0),
    (&DISK_FLUSH_TIME, MILLISECOND),
];

type UdevProperties = BTreeMap<String, String>;

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    Box::new(Diskstats {
        file: KernelFile::new(setup.paths.procfs.join("diskstats")),
        disks: Disks {
            paths: setup.paths.clone(),
            cached_filter: CachedFilter::new(setup.options.disk_devices.clone()),
            ..Disks::default()
        },
    })
}

struct Diskstats {
    file: KernelFile,
    disks: Disks,
}

impl Collector for Diskstats {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        let text = reader.text(&mut self.file)?.into_owned();
        // A container or a machine without udev has no such files, and its disks no identity.
        self.disks.parse(&text, |file| reader.once(file).unwrap_or_default(), out);
        Ok(())
    }
}

/// Parses the counters, and remembers each disk's identity.
#[derive(Default)]
pub struct Disks {
    paths: Paths,
    cached_filter: CachedFilter,
    identities: BTreeMap<(u32, u32), UdevProperties>,
    identities_since: Option<Instant>,
}

impl Disks {
    pub fn parse(
        &mut self,
        text: &str,
        mut read_file: impl FnMut(&Path) -> String,
        out: &mut Samples,
    ) {
        if self.identities_since.is_none_or(|since| since.elapsed() > IDENTITY_LIFETIME) {
            self.identities.clear();
            self.identities_since = Some(Instant::now());
        }
        self.cached_filter.rewind();
        for line in lines(text) {
            let mut words = line.split_ascii_whitespace();
            let [Some(major), Some(minor), Some(device)] = [(); 3].map(|()| words.next()) else {
                continue;
            };
            if !self.cached_filter.keeps(device) {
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
                    let file = self.paths.udev_data.join(format!("b{major}:{minor}"));
                    let mut properties = parse_udev(&read_file(&file));
                    let file = self.paths.sysfs.join(format!("block/{device}/queue/rotational"));
                    properties.insert(ROTATIONAL.to_owned(), read_file(&file));
                    properties
                });
            push_identity([device, major, minor], properties, out);
        }
    }
}

fn parse_udev(text: &str) -> UdevProperties {
    let pairs = lines(text).filter_map(|line| line.strip_prefix("E:")?.split_once('='));
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn push_identity(
    [device, major, minor]: [&str; 3],
    properties: &UdevProperties,
    out: &mut Samples,
) {
    let get = |key: &str| properties.get(key).map_or("", String::as_str);
    let serial = properties.get("SCSI_IDENT_SERIAL").map_or(get("ID_SERIAL_SHORT"), String::as_str);
    let [path, wwn, model, revision] = ["ID_PATH", "ID_WWN", "ID_MODEL", "ID_REVISION"].map(get);
    let mut labels =
        [device, major, minor, path, wwn, model, serial, revision, get(ROTATIONAL)].map(Some);
    labels[8].take_if(|rotational| rotational.is_empty());
    out.push_known(&DISK_INFO, &labels, 1.0);

    let [kind, usage, uuid, version] =
        ["ID_FS_TYPE", "ID_FS_USAGE", "ID_FS_UUID", "ID_FS_VERSION"].map(get);
    if !kind.is_empty() {
        out.push(&DISK_FILESYSTEM_INFO, &[device, kind, usage, uuid, version], 1.0);
    }
    let [name, uuid, group, volume, layer] =
        ["DM_NAME", "DM_UUID", "DM_VG_NAME", "DM_LV_NAME", "DM_LV_LAYER"].map(get);
    if !name.is_empty() {
        out.push(&DISK_MAPPER_INFO, &[device, name, uuid, group, volume, layer], 1.0);
    }
    for (key, property) in [
        ("write_cache", "ID_ATA_WRITE_CACHE"),
        ("write_cache_enabled", "ID_ATA_WRITE_CACHE_ENABLED"),
        ("rotation_rate_rpm", "ID_ATA_ROTATION_RATE_RPM"),
    ] {
        if let Some(value) = count(get(property)) {
            out.push_keyed(&DISK_ATA, key, &[device], value);
        }
    }
}
