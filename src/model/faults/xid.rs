//! Xids, classed by the actions in NVIDIA's catalogue:
//! <https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html>

use super::FaultKind;
use super::table::{XID_HARDWARE, XID_NOTICE, XID_OTHER, XID_PROGRAM};

/// The kind of fault for an Xid code, with a short description if the code is common.
pub fn class_of_xid(code: u64) -> (&'static FaultKind, Option<&'static str>) {
    let kind = match code {
        // The GPU or the node must be reset, or the hardware be looked at.
        46 | 48 | 54 | 62 | 64 | 74 | 79 | 95 | 109 | 110 | 119 | 120 | 136 | 140 | 143 | 151
        | 155 | 156 | 158 => &XID_HARDWARE,
        // The catalogue lists no action for these, but their names say that they are fatal.
        167 | 169 | 171..=173 => &XID_HARDWARE,
        // Most likely caused by the program, so debugging starts there.
        11 | 13 | 25 | 31 | 32 | 43 | 69 | 80 => &XID_PROGRAM,
        // These need no action of their own; any action comes with another Xid or a recovery action.
        14 | 37 | 38 | 44 | 45 | 63 | 66 | 67 | 92 | 93 | 106..=108 | 121 | 137 | 141 => {
            &XID_NOTICE
        }
        152..=154 | 157 | 160..=163 => &XID_NOTICE,
        _ => &XID_OTHER,
    };
    let words = match code {
        13 => "an exception in a kernel",
        31 => "an illegal memory access",
        43 => "a program was stopped after its fault",
        45 => "a program's work was cleared away",
        48 => "a double-bit memory error",
        54 => "a power cable is not connected",
        63 => "bad memory was marked for replacement",
        64 => "bad memory could not be replaced",
        74 | 144..=150 | 155 => "an NVLink error",
        79 => "the GPU fell off the bus",
        92 => "many corrected memory errors",
        94 => "a memory error that hit one program",
        95 => "a memory error that hit every program",
        119 | 120 => "the GPU's firmware failed",
        167 => "a PCIe timeout",
        171 | 172 => "an uncorrectable memory error",
        173 => "the link to the CPU failed",
        _ => return (kind, None),
    };
    (kind, Some(words))
}
