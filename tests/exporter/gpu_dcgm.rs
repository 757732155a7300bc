//! `--gpu.dcgm-names`.

use crate::support::nvml::{BUSY_NODE, Nvml};

#[test]
fn the_series_have_dcgm_exporters_names_labels_types_and_units() {
    let nvml = Nvml::new(&format!(
        "{BUSY_NODE}\n[gpu 1]\nenergy_mj = 5001\ngpm.1 = 90\ngpm.10 = 25\nenc_util = 7\npcie_replays = 2\n\
         [gpu 2]\nmig_mode = 1\nmig = 1:0:4194304:1048576:3g.40gb, 9:0:2097152:0:1g.10gb\n"
    ));
    let rates = ["PROF_PCIE_RX_BYTES", "DEV_NVLINK_BANDWIDTH_TOTAL"];
    let metrics = nvml.exporter(&["--gpu.dcgm-names"]).scrape_until(|metrics| {
        rates.iter().zip([900e6, 36_000.0]).all(|(name, truth)| {
            let rate = metrics.get(&format!("DCGM_FI_{name} gpu=1"));
            rate.is_some_and(|rate| (rate / truth - 1.0).abs() < 0.1)
        })
    });
    metrics.assert(
        "DCGM_FI_DEV_GPU_TEMP gpu=1 UUID=GPU-fa4e0000-0000-4000-8000-000000000001 device=nvidia1 64
         DCGM_FI_DEV_MEMORY_TEMP gpu=1 pci_bus_id=00000000:11:00.0 DCGM_FI_DRIVER_VERSION=570.124.06 71
         DCGM_FI_DEV_SM_CLOCK gpu=1 1980
         DCGM_FI_DEV_MEM_CLOCK gpu=1 2619
         DCGM_FI_DEV_POWER_USAGE gpu=1 612
         DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION gpu=1 5001
         DCGM_FI_DEV_PCIE_REPLAY_COUNTER gpu=1 2
         DCGM_FI_DEV_GPU_UTIL gpu=1 97
         DCGM_FI_DEV_MEM_COPY_UTIL gpu=1 55
         DCGM_FI_DEV_ENC_UTIL gpu=1 7
         DCGM_FI_DEV_DEC_UTIL gpu=1 0
         DCGM_FI_DEV_FB_USED gpu=1 65536
         DCGM_FI_DEV_FB_FREE gpu=1 15511
         DCGM_FI_DEV_FB_RESERVED gpu=1 512
         DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS gpu=1 1
         DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS gpu=1 0
         DCGM_FI_DEV_ROW_REMAP_FAILURE gpu=1 0
         DCGM_FI_DEV_XID_ERRORS gpu=1 0
         DCGM_FI_PROF_GR_ENGINE_ACTIVE gpu=1 0.9
         DCGM_FI_PROF_PIPE_TENSOR_ACTIVE gpu=1 0.4725
         DCGM_FI_PROF_DRAM_ACTIVE gpu=1 0.25
         DCGM_FI_DEV_FB_FREE gpu=2 GPU_I_ID=1 GPU_I_PROFILE=3g.40gb 3
         DCGM_FI_DEV_POWER_USAGE gpu=2 GPU_I_ID=9 612
         DCGM_FI_DEV_GPU_UTIL gpu=2 absent
         swarmscope_gpu_power_watts gpu=1 612",
    );
    let label = |name| metrics.labels("DCGM_FI_DEV_GPU_UTIL gpu=0", name);
    assert_eq!(label("modelName"), ["NVIDIA H100 80GB HBM3"]);
    let host = metrics.labels("node_uname_info", "nodename");
    assert_eq!([label("Hostname"), label("hostname")], [host.clone(), host]);
    for line in ["DEV_TOTAL_ENERGY_CONSUMPTION counter", "DEV_GPU_TEMP gauge"] {
        assert!(metrics.text.contains(&format!("# TYPE DCGM_FI_{line}\n")), "{line}");
    }
}

#[test]
fn a_lost_gpu_keeps_only_its_last_xid_and_without_the_flag_there_are_no_such_series() {
    let nvml = Nvml::new("count = 2");
    assert!(!nvml.exporter(&[]).wait_for("swarmscope_gpus_working", 2.0).text.contains("DCGM"));
    let exporter = nvml.exporter(&["--gpu.dcgm-names"]);
    exporter.wait_for("DCGM_FI_DEV_POWER_USAGE gpu=1", 70.0);
    nvml.set("count = 2\n[gpu 1]\nxid = 94, 79\nfault = gpu_lost");
    let metrics = exporter.scrape_until(|metrics| {
        metrics.get("DCGM_FI_DEV_XID_ERRORS gpu=1 err_code=79") == Some(79.0)
    });
    let is_its = |line: &&str| line.starts_with("DCGM") && line.contains(r#"gpu="1""#);
    assert_eq!(metrics.text.lines().filter(is_its).count(), 1);
}
