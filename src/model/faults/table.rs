//! Every hardware fault: its name, its alert, how bad it is, who acts on it, after how many
//! minutes it alerts, what it means and what to do.

use super::{Audience, FaultKind, Severity};

macro_rules! kinds {
    ($($id:ident: $name:literal $alert:literal $severity:ident $audience:ident $minutes:literal
        $meaning:literal $remedy:literal;)*) => {
        $(pub static $id: FaultKind = FaultKind {
            name: $name,
            alert: $alert,
            severity: Severity::$severity,
            audience: Audience::$audience,
            alert_after_minutes: $minutes,
            meaning: $meaning,
            remedy: $remedy,
        };)*
        pub static KINDS: &[&FaultKind] = &[$(&$id),*];
    };
}

kinds! {
    GPU_LOST: "gpu_lost" "GpuLost" Critical Operator 1
        "The GPU is lost or hung"
        "Move work off the node, read `dmesg`, then reset the GPU or reboot.";
    GPUS_MISSING: "gpus_missing" "GpusMissing" Critical Operator 5
        "GPUs are missing"
        "Compare `lspci` with `nvidia-smi -L`. Power-cycle the node, and if that does not help, \
         have the card reseated or replaced.";
    GPU_DRIVER_DOWN: "gpu_driver_down" "GpuDriverDown" Critical Operator 5
        "The GPU driver does not work"
        "Run `nvidia-smi`. After an update, rebuild and load the kernel module, or reboot.";
    GPU_DENIED: "gpu_denied" "GpuAccessDenied" Warning Operator 5
        "swarmscope may not read the GPU"
        "Let its user, service or container open the GPU's device file.";
    GPUS_RELEASED: "gpus_released" "GpusReleased" Warning Operator 30
        "The GPUs are not watched"
        "Send swarmscope `SIGUSR2` once the work on the driver is done.";

    XID_HARDWARE: "gpu_xid_hardware" "GpuXidError" Critical Operator 0
        "The driver reported broken hardware"
        "Move work off the GPU. Send swarmscope `SIGUSR1`, reset the GPU and send `SIGUSR2`, or \
         reboot. If it comes back, have the GPU replaced.";
    XID_PROGRAM: "gpu_xid_program" "GpuXidError" Warning User 0
        "A program crashed on the GPU, most likely by its own bug"
        "Run it again with `CUDA_LAUNCH_BLOCKING=1` or under `compute-sanitizer`. Suspect the GPU \
         only if other programs fail on it too.";
    XID_OTHER: "gpu_xid" "GpuXidError" Warning Operator 0
        "The driver reported an error"
        "Restart the job that it hit. If it comes back, read `dmesg` and look the code up in \
         NVIDIA's Xid catalogue.";
    XID_NOTICE: "gpu_xid_notice" "GpuXidError" Info Operator 0
        "The driver reported an event that is harmless by itself"
        "Nothing, unless another fault comes with it.";

    UNCORRECTED_ECC: "gpu_uncorrected_ecc" "GpuUncorrectedEcc" Critical Operator 0
        "The GPU's memory had an uncorrected ECC error"
        "Resume from a checkpoint written before it, and reset the GPU.";
    REMAP_FAILED: "gpu_remap_failed" "GpuRowRemapFailed" Critical Operator 0
        "The GPU could not replace a bad row of memory"
        "Take the GPU out of service, and have it replaced.";
    REMAP_PENDING: "gpu_remap_pending" "GpuRowRemapPending" Warning Operator 0
        "Bad memory waits to be replaced"
        "Reset the GPU when its job has ended.";
    MEMORY_WORN_OUT: "gpu_memory_worn_out" "GpuMemoryWornOut" Critical Operator 0
        "The GPU's on-chip memory has had more errors than its maker allows"
        "Take the GPU out of service, and have it replaced.";
    RECOVERY_ACTION: "gpu_recovery_action" "GpuNeedsRecovery" Critical Operator 0
        "The driver asks for a recovery"
        "Move work off the node, then do what the driver asks.";
    ECC_OFF: "gpu_ecc_off" "GpuEccOff" Warning Operator 15
        "ECC is off, so memory errors go unnoticed"
        "Run `nvidia-smi -e 1` and reboot.";

    GPU_HOT: "gpu_hot" "GpuHot" Warning Operator 5
        "The GPU is too hot"
        "Check the fans and airflow, or lower the power limit with `nvidia-smi -pl`.";
    MEMORY_HOT: "gpu_memory_hot" "GpuMemoryHot" Warning Operator 5
        "The GPU's memory is too hot"
        "Check the airflow. If the chip itself is cool, have the heat sink's contact checked.";
    POWER_BRAKE: "gpu_power_brake" "GpuPowerBrake" Warning Operator 2
        "The node's power brake slows the GPU"
        "Check the power supplies and their cables, and the BMC's event log.";
    NVLINKS_DOWN: "gpu_nvlinks_down" "GpuNvlinksDown" Critical Operator 2
        "NVLinks are down"
        "Look at `nvidia-smi nvlink -s` and the fabric manager's log, then reset the GPUs or reboot.";
    FABRIC_DOWN: "gpu_fabric_down" "GpuFabricDown" Critical Operator 5
        "GPUs have not joined the NVLink fabric, so CUDA cannot start"
        "Start the node's `nvidia-fabricmanager`, and read its log. Its version must be the driver's.";
    SWITCH_ERROR: "gpu_switch_error" "GpuSwitchError" Critical Operator 0
        "An NVSwitch reported a fatal error"
        "Move work off the node and reboot it. If it comes back, have the GPU board looked at.";
    SWITCH_NOTICE: "gpu_switch_notice" "GpuSwitchError" Info Operator 0
        "An NVSwitch reported an error that is not fatal"
        "Nothing, unless it keeps coming or jobs slow down.";
    PCIE_NARROW: "gpu_pcie_narrow" "GpuPcieNarrow" Warning Operator 10
        "The PCIe link is narrow under load"
        "Power-cycle the node, and if that does not help, have the card and its riser reseated.";

    MOUNT_HUNG: "mount_hung" "MountHung" Critical Operator 5
        "A mount does not answer"
        "Check its server or disk and the network to it, then mount it again.";
    NO_INODES: "no_inodes" "InodesExhausted" Critical Operator 5
        "A file system is out of inodes, so new files fail"
        "Find the folders with the most files with `du --inodes`, and delete or pack them.";
    READ_ONLY: "remounted_read_only" "FilesystemReadOnly" Critical Operator 1
        "A file system has become read-only"
        "Look for disk errors in `dmesg`. Unmount and repair it before anything is written again.";
    OOM_KILL: "oom_kill" "HostOomKill" Warning User 0
        "The kernel killed a process for lack of memory"
        "`dmesg` names it. Use fewer loader workers, or ask for more memory.";
    INFINIBAND_DOWN: "infiniband_down" "InfinibandPortDown" Critical Operator 2
        "An InfiniBand or RoCE port is down"
        "Look at `ibstat`, then check the cable, the switch's port and the subnet manager.";
    INFINIBAND_SLOW: "infiniband_slow" "InfinibandPortSlow" Warning Operator 10
        "An InfiniBand or RoCE port runs below its speed"
        "Compare the rates in `ibstat`, then reseat or replace the cable.";
    INFINIBAND_FLAPPING: "infiniband_flapping" "InfinibandPortFlapping" Warning Operator 0
        "An InfiniBand or RoCE port keeps losing its link"
        "Clean, reseat or replace the cable, then try another port of the switch.";
}
