//! The variables that tell CUDA and ROCm which GPUs a program may use.

use std::collections::HashSet;

use crate::model::hardware::{GpuFigures, Runtime};

const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const ROCR: &str = "ROCR_VISIBLE_DEVICES";
/// Selects among the GPUs that `ROCR` leaves visible. If it is unset, ROCm reads `CUDA` instead.
const HIP: &str = "HIP_VISIBLE_DEVICES";

/// Finds a GPU by swarmscope's index, or by a prefix of its UUID or of a MIG device's.
pub fn find_gpu<'a>(gpus: &'a [GpuFigures], name: &str) -> Option<&'a GpuFigures> {
    only(gpus.iter().filter(|gpu| name.parse() == Ok(gpu.index) || has_uuid(gpu, name)))
}

/// A prefix must contain a dash, as every vendor's UUIDs do, so an index is never taken for one.
fn has_uuid(gpu: &GpuFigures, start: &str) -> bool {
    start.contains('-') && gpu.mig_uuids.iter().chain([&gpu.uuid]).any(|id| id.starts_with(start))
}

fn only<T>(mut matching: impl Iterator<Item = T>) -> Option<T> {
    let first = matching.next()?;
    matching.next().is_none().then_some(first)
}

/// The GPUs that are up and that the variables leave visible.
pub fn visible(gpus: &[GpuFigures], variable: impl Fn(&str) -> Option<String>) -> Vec<GpuFigures> {
    let cuda = narrow(devices(gpus, Runtime::Cuda), variable(CUDA));
    let rocm = narrow(devices(gpus, Runtime::Rocm), variable(ROCR));
    let renumbered = (0..).zip(rocm).map(|(number, (_, gpu))| (number, gpu)).collect();
    let hip = narrow(renumbered, variable(HIP).or_else(|| variable(CUDA)));
    let mut seen = HashSet::new();
    let named = cuda.into_iter().chain(hip).map(|(_, gpu)| gpu);
    named.filter(|gpu| gpu.up && seen.insert(gpu.index)).cloned().collect()
}

/// A runtime's number for a GPU or one of its partitions.
type Device<'a> = (u32, &'a GpuFigures);

fn devices(gpus: &[GpuFigures], runtime: Runtime) -> Vec<Device<'_>> {
    let own = gpus.iter().filter(|gpu| gpu.runtime == runtime);
    let mut devices: Vec<_> =
        own.flat_map(|gpu| gpu.runtime_indexes.iter().map(move |&number| (number, gpu))).collect();
    devices.sort_by_key(|&(number, _)| number);
    devices
}

/// As in the runtimes, the list ends at its first entry that names no GPU.
fn narrow(devices: Vec<Device<'_>>, list: Option<String>) -> Vec<Device<'_>> {
    let Some(list) = list else { return devices };
    let find = |name: &str| {
        let is_named = |&(number, gpu): &Device| name.parse() == Ok(number) || has_uuid(gpu, name);
        only(devices.iter().copied().filter(is_named))
    };
    list.split(',').map(str::trim).map_while(find).collect()
}

/// The variables that restrict a command to the `chosen` UUIDs among `gpus`.
pub fn confining_to(
    chosen: &[String],
    gpus: &[GpuFigures],
    is_set: impl Fn(&str) -> bool,
) -> Vec<(&'static str, String)> {
    let names = |runtime| -> Vec<String> {
        let named = chosen.iter().filter_map(|uuid| {
            let owns = |gpu: &&GpuFigures| gpu.uuid == *uuid || gpu.mig_uuids.contains(uuid);
            Some((uuid, gpus.iter().find(owns).filter(|gpu| gpu.runtime == runtime)?))
        });
        named.flat_map(|(uuid, gpu)| runtime_names(uuid, gpu)).collect()
    };
    let mut variables = Vec::new();
    if gpus.iter().any(|gpu| gpu.runtime == Runtime::Cuda) {
        variables.push((CUDA, names(Runtime::Cuda).join(",")));
    }
    let rocm = names(Runtime::Rocm);
    if !rocm.is_empty() {
        // Override `HIP`, since an inherited selection would now index into the wrong GPUs.
        let all = (0..rocm.len()).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
        if is_set(HIP) || is_set(CUDA) || !variables.is_empty() {
            variables.push((HIP, all));
        }
        variables.push((ROCR, rocm.join(",")));
    }
    variables
}

/// The runtime's names for a GPU: the UUID if it accepts one, since its indexes can differ from the driver's.
fn runtime_names(uuid: &str, gpu: &GpuFigures) -> Vec<String> {
    if (uuid.starts_with("GPU-") || uuid.starts_with("MIG-")) && gpu.runtime_indexes.len() == 1 {
        return vec![uuid.to_owned()];
    }
    gpu.runtime_indexes.iter().map(u32::to_string).collect()
}
