//! `node_` families have node_exporter's names, labels, units and types.

crate::metrics::families! {
    CPU: Counter "node_cpu_seconds_total" [cpu, mode] "CPU time by mode.";
    CPU_GUEST: Counter "node_cpu_guest_seconds_total" [cpu, mode] "CPU time spent running guests.";
    BOOT_TIME: Gauge "node_boot_time_seconds" [] "When the machine booted.";
    CONTEXT_SWITCHES: Counter "node_context_switches_total" [] "Context switches.";
    FORKS: Counter "node_forks_total" [] "Processes and threads created.";
    INTERRUPTS: Counter "node_intr_total" [] "Interrupts serviced.";
    PROCS_RUNNING: Gauge "node_procs_running" [] "Runnable tasks.";
    PROCS_BLOCKED: Gauge "node_procs_blocked" [] "Tasks waiting for I/O.";
    LOAD1: Gauge "node_load1" [] "Load average over 1 minute.";
    LOAD5: Gauge "node_load5" [] "Load average over 5 minutes.";
    LOAD15: Gauge "node_load15" [] "Load average over 15 minutes.";
    MEMORY_BYTES: Gauge "node_memory_*_bytes" [] "From meminfo.";
    MEMORY_COUNT: Gauge "node_memory_*" [] "From meminfo.";
    VMSTAT: Untyped "node_vmstat_*" [] "From vmstat.";
    PRESSURE_WAITING: Counter "node_pressure_*_waiting_seconds_total" []
        "Time that some task waited for the resource.";
    PRESSURE_STALLED: Counter "node_pressure_*_stalled_seconds_total" []
        "Time that all tasks waited for the resource.";
    NETWORK: Counter "node_network_*_total" [device] "From net/dev.";

    DISK_INFO: Gauge "node_disk_info" [device, major, minor, path, wwn, model, serial, revision]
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

    FS_SIZE: Gauge "node_filesystem_size_bytes" [device, fstype, mountpoint] "Capacity.";
    FS_FREE: Gauge "node_filesystem_free_bytes" [device, fstype, mountpoint] "Free space.";
    FS_AVAILABLE: Gauge "node_filesystem_avail_bytes" [device, fstype, mountpoint]
        "Free space for users other than root.";
    FS_FILES: Gauge "node_filesystem_files" [device, fstype, mountpoint] "Inodes.";
    FS_FILES_FREE: Gauge "node_filesystem_files_free" [device, fstype, mountpoint] "Free inodes.";
    FS_READ_ONLY: Gauge "node_filesystem_readonly" [device, fstype, mountpoint]
        "1 if mounted read-only.";
    FS_ERROR: Gauge "node_filesystem_device_error" [device, fstype, mountpoint]
        "1 if the mount failed or did not answer.";

    INFINIBAND_INFO: Gauge "node_infiniband_info" [device, board_id, firmware_version, hca_type]
        "An InfiniBand adapter's identity.";
    INFINIBAND_STATE: Gauge "node_infiniband_state_id" [device, port] "Port state; 4 is active.";
    INFINIBAND_PHYSICAL_STATE: Gauge "node_infiniband_physical_state_id" [device, port]
        "Physical port state; 5 is link up.";
    INFINIBAND_RATE: Gauge "node_infiniband_rate_bytes_per_second" [device, port] "Link speed.";
    INFINIBAND_COUNTER: Counter "node_infiniband_*_total" [device, port] "A port counter.";

    UNAME: Gauge "node_uname_info" [domainname, machine, nodename, release, sysname, version]
        "The machine's name and kernel.";
    TIME: Gauge "node_time_seconds" [] "The machine's clock.";
    TIME_ZONE: Gauge "node_time_zone_offset_seconds" [time_zone] "Offset from UTC.";
    CLOCKSOURCE_AVAILABLE: Gauge "node_time_clocksource_available_info" [device, clocksource]
        "A clock source on offer.";
    CLOCKSOURCE_CURRENT: Gauge "node_time_clocksource_current_info" [device, clocksource]
        "The clock source in use.";

    TASKS: Gauge "swarmscope_host_tasks" [] "Processes and threads.";
    TCP_SENT: Counter "swarmscope_host_tcp_sent_segments_total" [] "TCP segments sent for the first time.";
    TCP_RETRANSMITTED: Counter "swarmscope_host_tcp_retransmitted_segments_total" []
        "TCP segments sent again.";
    CPU_SPEED: Gauge "swarmscope_host_cpu_speed_hertz" [model]
        "The first CPU's clock when swarmscope started.";
    CGROUP_MEMORY_LIMIT: Gauge "swarmscope_cgroup_memory_limit_bytes" []
        "Memory limit of swarmscope's own container or service.";
    CGROUP_MEMORY_USAGE: Gauge "swarmscope_cgroup_memory_usage_bytes" []
        "Memory charged to that cgroup, with page cache.";
    CGROUP_MEMORY_WORKING_SET: Gauge "swarmscope_cgroup_memory_working_set_bytes" []
        "Memory charged to that cgroup, less inactive page cache.";
    CGROUP_CPU_LIMIT: Gauge "swarmscope_cgroup_cpu_limit_cores" [] "CPU quota of that cgroup.";
    CGROUP_CPU_USAGE: Counter "swarmscope_cgroup_cpu_usage_seconds_total" []
        "CPU time used by that cgroup.";
    CGROUP_CPU_THROTTLED: Counter "swarmscope_cgroup_cpu_throttled_seconds_total" []
        "Time that the quota held that cgroup back.";
}
