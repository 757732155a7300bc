//! The GPU metric families. A value that a GPU does not support has no series.

crate::metrics::families! {
    DRIVER_STATUS: Gauge "swarmscope_gpu_driver_status" [status]
        "1 for the driver's state: ok, or the reason why it cannot be used.";
    SEEN: Gauge "swarmscope_gpus_seen" [] "GPUs seen since swarmscope started.";
    WORKING: Gauge "swarmscope_gpus_working" [] "GPUs that answer.";
    ALL_ENERGY: Counter "swarmscope_gpus_energy_joules_total" []
        "Energy of all GPUs since swarmscope started: by their counters, or else by their power.";
    HIGHEST_UTILIZATION: Gauge "swarmscope_gpus_highest_utilization_ratio" []
        "Utilisation of the busiest GPU.";
    MAX_PROCESSES: Gauge "swarmscope_gpus_most_processes" [] "Processes on the GPU that has the most.";
    ANY_THROTTLED: Gauge "swarmscope_gpus_throttled" [reason]
        "1 if any GPU is slowed for this reason: thermal or power.";
    WORST_THROTTLED_TIME: Counter "swarmscope_gpus_throttled_seconds_total" [reason]
        "Time slowed, taken at each reading from the GPU that was slowed the longest.";
    LOWEST_POWER_LIMIT: Gauge "swarmscope_gpus_lowest_power_limit_watts" [name]
        "The lowest power limit among the GPUs of one model.";
    LAST_ERROR: Gauge "swarmscope_gpus_last_error_timestamp_seconds" []
        "When a GPU last had new ECC, PCIe or NVLink errors, or any uncorrected ECC error.";

    UP: Gauge "swarmscope_gpu_up" [gpu, uuid] "1 if the GPU answers; 0 if it is lost or hung.";
    FAULT: Gauge "swarmscope_gpu_fault" [gpu, uuid, reason] "1 for the reason why a GPU is down.";
    INFO: Gauge "swarmscope_gpu_info" [gpu, uuid, name, driver, pci_bus_id, minor, serial, vbios]
        "The GPU's identity. `minor` is the N of /dev/nvidiaN, or of AMD's /dev/dri/renderDN.";
    READING_AGE: Gauge "swarmscope_gpu_reading_age_seconds" [gpu, uuid]
        "Time since the GPU last answered.";
    XID_ERRORS: Counter "swarmscope_gpu_xid_errors_total" [gpu, uuid, xid]
        "Xid errors since swarmscope started, and earlier ones that are in the kernel's log.";
    XID_TIME: Gauge "swarmscope_gpu_xid_last_timestamp_seconds" [gpu, uuid, xid]
        "When this Xid last came.";
    SWITCH_ERRORS: Counter "swarmscope_gpu_switch_errors_total" [sxid]
        "Errors of the NVSwitches that are in the kernel's log.";

    UTILIZATION: Gauge "swarmscope_gpu_utilization_ratio" [gpu, uuid]
        "Share of time with a kernel running. Absent under MIG.";
    MEMORY_UTILIZATION: Gauge "swarmscope_gpu_memory_utilization_ratio" [gpu, uuid]
        "Share of time with memory being read or written.";
    ENCODER: Gauge "swarmscope_gpu_encoder_utilization_ratio" [gpu, uuid] "Video encoder load.";
    DECODER: Gauge "swarmscope_gpu_decoder_utilization_ratio" [gpu, uuid] "Video decoder load.";
    SM_ACTIVITY: Gauge "swarmscope_gpu_sm_activity_ratio" [gpu, uuid]
        "Share of SMs busy since the previous reading. Hopper and later.";
    SM_OCCUPANCY: Gauge "swarmscope_gpu_sm_occupancy_ratio" [gpu, uuid]
        "Share of warp slots filled since the previous reading.";
    TENSOR_ACTIVITY: Gauge "swarmscope_gpu_tensor_activity_ratio" [gpu, uuid]
        "Share of time with tensor cores busy since the previous reading.";
    DRAM_ACTIVITY: Gauge "swarmscope_gpu_dram_activity_ratio" [gpu, uuid]
        "Share of memory bandwidth used since the previous reading.";

    MEMORY_USED: Gauge "swarmscope_gpu_memory_used_bytes" [gpu, uuid] "Memory allocated.";
    MEMORY_FREE: Gauge "swarmscope_gpu_memory_free_bytes" [gpu, uuid] "Memory free.";
    MEMORY_TOTAL: Gauge "swarmscope_gpu_memory_total_bytes" [gpu, uuid]
        "Memory installed, including what the driver reserves.";
    BAR1_USED: Gauge "swarmscope_gpu_bar1_used_bytes" [gpu, uuid] "BAR1 mapping space in use.";
    BAR1_TOTAL: Gauge "swarmscope_gpu_bar1_total_bytes" [gpu, uuid] "BAR1 mapping space.";

    TEMPERATURE: Gauge "swarmscope_gpu_temperature_celsius" [gpu, uuid] "Chip temperature.";
    MEMORY_TEMPERATURE: Gauge "swarmscope_gpu_memory_temperature_celsius" [gpu, uuid]
        "Memory temperature.";
    TEMPERATURE_LIMIT: Gauge "swarmscope_gpu_temperature_limit_celsius" [gpu, uuid, limit]
        "Temperature at which the GPU slows down or shuts down.";
    MEMORY_TEMPERATURE_LIMIT: Gauge "swarmscope_gpu_memory_temperature_limit_celsius" [gpu, uuid]
        "The highest temperature at which the memory is meant to work.";
    FAN_SPEED: Gauge "swarmscope_gpu_fan_speed_ratio" [gpu, uuid, fan]
        "Speed asked of the fan. It can pass 1.";
    POWER: Gauge "swarmscope_gpu_power_watts" [gpu, uuid] "Board power draw.";
    POWER_LIMIT: Gauge "swarmscope_gpu_power_limit_watts" [gpu, uuid] "Enforced power limit.";
    RAIL_POWER: Gauge "swarmscope_gpu_rail_power_watts" [gpu, uuid, rail]
        "Power of a supply on a Jetson or an AMD APU. Rails overlap, so never add them up.";
    ENERGY: Counter "swarmscope_gpu_energy_joules_total" [gpu, uuid]
        "Energy used since the driver loaded.";
    CLOCK: Gauge "swarmscope_gpu_clock_hertz" [gpu, uuid, clock] "Graphics, SM or memory clock.";
    CLOCK_MAX: Gauge "swarmscope_gpu_clock_max_hertz" [gpu, uuid, clock] "That clock's maximum.";
    PERFORMANCE_STATE: Gauge "swarmscope_gpu_performance_state" [gpu, uuid]
        "From 0 (fastest) to 15.";
    THROTTLED: Gauge "swarmscope_gpu_throttled" [gpu, uuid, reason]
        "1 while this reason holds the clocks down.";
    THROTTLED_TIME: Counter "swarmscope_gpu_throttled_seconds_total" [gpu, uuid, reason]
        "Time that power, thermal, sync_boost or board_limit held the clocks down.";

    ECC_ENABLED: Gauge "swarmscope_gpu_ecc_enabled" [gpu, uuid] "1 if ECC is on.";
    ECC_ERRORS: Counter "swarmscope_gpu_ecc_errors_total" [gpu, uuid, kind]
        "Corrected, uncorrected or deferred memory errors since the driver loaded.";
    ECC_LIFETIME_ERRORS: Counter "swarmscope_gpu_ecc_lifetime_errors_total" [gpu, uuid, kind]
        "Corrected or uncorrected memory errors in the GPU's life.";
    REMAPPED_ROWS: Gauge "swarmscope_gpu_remapped_rows" [gpu, uuid, kind]
        "Memory rows replaced after corrected or uncorrected errors.";
    REMAP_PENDING: Gauge "swarmscope_gpu_row_remap_pending" [gpu, uuid]
        "1 if a remapping waits for a reset.";
    REMAP_FAILED: Gauge "swarmscope_gpu_row_remap_failed" [gpu, uuid] "1 if a remapping has failed.";
    RETIRED_PAGES: Gauge "swarmscope_gpu_retired_pages" [gpu, uuid, kind]
        "Memory pages taken out of use, on GPUs before Ampere.";
    RETIREMENT_PENDING: Gauge "swarmscope_gpu_page_retirement_pending" [gpu, uuid]
        "1 if a bad page stays in use until a reset.";
    RECOVERY_ACTION: Gauge "swarmscope_gpu_recovery_action" [gpu, uuid]
        "Above 0 when the driver asks for a reset, a drain or a reboot.";

    PCIE_GENERATION: Gauge "swarmscope_gpu_pcie_link_generation" [gpu, uuid] "PCIe generation in use.";
    PCIE_WIDTH: Gauge "swarmscope_gpu_pcie_link_width" [gpu, uuid] "PCIe lanes in use.";
    PCIE_MAX_WIDTH: Gauge "swarmscope_gpu_pcie_link_max_width" [gpu, uuid]
        "PCIe lanes that both the card and its slot have.";
    PCIE_REPLAYS: Counter "swarmscope_gpu_pcie_replays_total" [gpu, uuid] "PCIe packets sent again.";
    PCIE_BYTES: Counter "swarmscope_gpu_pcie_bytes_total" [gpu, uuid, direction]
        "PCIe traffic, where the driver counts it in 64 bits.";
    PCIE_RATE: Gauge "swarmscope_gpu_pcie_bytes_per_second" [gpu, uuid, direction]
        "PCIe traffic over 20 ms, where the driver's counter wraps at 4 GiB.";
    NVLINKS: Gauge "swarmscope_gpu_nvlinks" [gpu, uuid, state] "NVLinks that are up or down.";
    FABRIC_REGISTERED: Gauge "swarmscope_gpu_fabric_registered" [gpu, uuid]
        "1 once the GPU has registered with the fabric manager. Hopper and later, on NVSwitches.";
    NVLINK_BYTES: Counter "swarmscope_gpu_nvlink_bytes_total" [gpu, uuid, direction]
        "Data over all NVLinks.";
    NVLINK_ERRORS: Counter "swarmscope_gpu_nvlink_errors_total" [gpu, uuid, kind]
        "Replay, recovery and CRC errors over all NVLinks. From Blackwell on, recoveries and the failed ones among them.";

    MIG_ENABLED: Gauge "swarmscope_gpu_mig_enabled" [gpu, uuid] "1 if the GPU is in MIG mode.";
    MIG_INFO: Gauge "swarmscope_gpu_mig_info"
        [gpu, uuid, gpu_instance, compute_instance, profile, mig_uuid] "A MIG device's identity.";
    MIG_MEMORY_USED: Gauge "swarmscope_gpu_mig_memory_used_bytes" [gpu, uuid, gpu_instance]
        "Memory allocated in a GPU instance.";
    MIG_MEMORY_TOTAL: Gauge "swarmscope_gpu_mig_memory_total_bytes" [gpu, uuid, gpu_instance]
        "Memory of a GPU instance.";

    PROCESSES: Gauge "swarmscope_gpu_processes" [gpu, uuid] "Processes using the GPU.";
    PROCESS_MEMORY: Gauge "swarmscope_gpu_process_memory_bytes" [gpu, uuid, pid, name]
        "Memory held by each of the 32 largest processes.";
}
