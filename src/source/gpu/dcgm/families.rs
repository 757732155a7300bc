//! dcgm-exporter's default families.

/// Declares families with the common labels before their own. dcgm-exporter has used both
/// `Hostname` and `hostname`. Prometheus drops the MIG and pod labels where they are empty.
macro_rules! dcgm_families {
    ($($id:ident: $kind:ident $name:literal [$($own:ident)?] $help:literal;)*) => {
        crate::metrics::families! {
            $($id: $kind $name [
                gpu, UUID, pci_bus_id, device, modelName, Hostname, hostname,
                DCGM_FI_DRIVER_VERSION, GPU_I_PROFILE, GPU_I_ID, container, namespace, pod $(, $own)?
            ] $help;)*
        }
    };
}

dcgm_families! {
    SM_CLOCK: Gauge "DCGM_FI_DEV_SM_CLOCK" [] "SM clock, in MHz.";
    MEMORY_CLOCK: Gauge "DCGM_FI_DEV_MEM_CLOCK" [] "Memory clock, in MHz.";
    MEMORY_TEMPERATURE: Gauge "DCGM_FI_DEV_MEMORY_TEMP" []
        "Memory temperature, in degrees Celsius.";
    TEMPERATURE: Gauge "DCGM_FI_DEV_GPU_TEMP" [] "Chip temperature, in degrees Celsius.";
    POWER: Gauge "DCGM_FI_DEV_POWER_USAGE" [] "Board power, in watts.";
    ENERGY: Counter "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION" []
        "Energy since the driver loaded, in millijoules.";
    PCIE_REPLAYS: Counter "DCGM_FI_DEV_PCIE_REPLAY_COUNTER" [] "PCIe packets sent again.";
    UTILIZATION: Gauge "DCGM_FI_DEV_GPU_UTIL" [] "Percent of time with a kernel running.";
    MEMORY_UTILIZATION: Gauge "DCGM_FI_DEV_MEM_COPY_UTIL" []
        "Percent of time with memory being read or written.";
    ENCODER: Gauge "DCGM_FI_DEV_ENC_UTIL" [] "Video encoder load, in percent.";
    DECODER: Gauge "DCGM_FI_DEV_DEC_UTIL" [] "Video decoder load, in percent.";
    MEMORY_FREE: Gauge "DCGM_FI_DEV_FB_FREE" [] "Memory free, in MiB.";
    MEMORY_USED: Gauge "DCGM_FI_DEV_FB_USED" [] "Memory allocated, in MiB.";
    MEMORY_RESERVED: Gauge "DCGM_FI_DEV_FB_RESERVED" []
        "Memory that the driver reserves, in MiB.";
    NVLINK_RATE: Counter "DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL" []
        "NVLink traffic both ways, in 1,000 KiB a second. A rate despite its type, as in dcgm-exporter.";
    UNCORRECTED_ROWS: Counter "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS" []
        "Memory rows replaced after uncorrected errors.";
    CORRECTED_ROWS: Counter "DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS" []
        "Memory rows replaced after corrected errors.";
    REMAP_FAILED: Gauge "DCGM_FI_DEV_ROW_REMAP_FAILURE" [] "1 if a remapping has failed.";
    ENGINE_ACTIVITY: Gauge "DCGM_FI_PROF_GR_ENGINE_ACTIVE" []
        "Share of time with the compute engine busy. Hopper and later.";
    TENSOR_ACTIVITY: Gauge "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE" []
        "Share of time with tensor cores busy. Hopper and later.";
    DRAM_ACTIVITY: Gauge "DCGM_FI_PROF_DRAM_ACTIVE" []
        "Share of memory bandwidth used. Hopper and later.";
    PCIE_TRANSMIT: Gauge "DCGM_FI_PROF_PCIE_TX_BYTES" [] "Bytes a second sent over PCIe.";
    PCIE_RECEIVE: Gauge "DCGM_FI_PROF_PCIE_RX_BYTES" [] "Bytes a second received over PCIe.";
    XID: Gauge "DCGM_FI_DEV_XID_ERRORS" [err_code]
        "The last Xid since swarmscope started, or 0 for none.";
}
