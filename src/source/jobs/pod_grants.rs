//! The GPUs that the kubelet has given to containers, whether or not they use them.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::format::kubelet::{self, PodList};
use crate::model::hardware::GpuFigures;
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;

/// How long a scrape waits for the kubelet. A later answer serves the next scrape.
const KUBELET_TIMEOUT: Duration = Duration::from_millis(500);
/// The last answer is kept this long, so that a kubelet restart does not make idle GPUs look free.
const ANSWER_LIFETIME: Duration = Duration::from_secs(30);

/// A GPU or a part of one, and the container that has it.
pub struct PodGrant {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    /// The device's id, as its device plugin or DRA driver gives it.
    pub device: String,
}

/// Asks the kubelet at each reading.
pub struct PodGrants {
    path: PathBuf,
    worker: Worker<(), io::Result<PodList>>,
    answered_at: Option<Instant>,
    pub grants: Vec<PodGrant>,
    /// Why the grants cannot be read, with the remedy.
    pub problem: Option<String>,
}

impl PodGrants {
    pub fn new(path: PathBuf) -> Self {
        let asked = path.clone();
        let worker = Worker::new(&Pool::new("kubelet"), move |()| kubelet::list_pods(&asked));
        Self { path, worker, answered_at: None, grants: Vec::new(), problem: None }
    }

    pub fn refresh(&mut self) {
        if !self.worker.owes_an_answer() {
            self.worker.ask(());
        }
        let why = match self.worker.answer_however_late(KUBELET_TIMEOUT) {
            Some(Ok(list)) => {
                (self.grants, self.problem) = (gpus_in(list), None);
                self.answered_at = Some(Instant::now());
                return;
            }
            Some(Err(error)) => error.to_string(),
            None => "it does not answer".to_owned(),
        };
        if self.answered_at.is_none_or(|time| time.elapsed() > ANSWER_LIFETIME) {
            self.grants.clear();
            self.problem = Some(format!(
                "GPUs that pods were given but do not use are not shown, because {} cannot be read: {why}; \
                 run `swarmscope relay` as root, and give its copy in --path.pod-resources",
                self.path.display()
            ));
        }
    }
}

fn gpus_in(list: PodList) -> Vec<PodGrant> {
    // Only GPU resources: the makers' other device plugins offer network adapters.
    let is_gpu = |resource: &str| {
        ["nvidia.com/gpu", "nvidia.com/mig", "amd.com/"]
            .iter()
            .any(|start| resource.starts_with(start))
    };
    let mut grants = Vec::new();
    for pod in list.pods {
        for container in pod.containers {
            // A resource can be renamed, so an NVIDIA id that starts with `GPU-` or `MIG-` counts too.
            let of_plugins = container.devices.into_iter().flat_map(|devices| {
                let is_gpu = is_gpu(&devices.resource_name);
                let is_nvidias = devices.resource_name.starts_with("nvidia.com/");
                devices.ids.into_iter().filter(move |id| {
                    is_gpu || (is_nvidias && (id.starts_with("GPU-") || id.starts_with("MIG-")))
                })
            });
            let claimed = container.claims.into_iter().flat_map(|claim| claim.devices);
            let claimed = claimed.filter(|device| device.driver_name == "gpu.nvidia.com");
            grants.extend(of_plugins.chain(claimed.map(|device| device.device_name)).map(
                |device| {
                    let (namespace, pod) = (pod.namespace.clone(), pod.name.clone());
                    PodGrant { namespace, pod, container: container.name.clone(), device }
                },
            ));
        }
    }
    grants.sort_by(|a, b| {
        (&a.namespace, &a.pod, &a.container).cmp(&(&b.namespace, &b.pod, &b.container))
    });
    grants
}

impl PodGrant {
    /// The index of the granted GPU in `gpus`, and its GPU instance under MIG.
    pub fn place(&self, gpus: &[GpuFigures]) -> Option<(usize, Option<u32>)> {
        // A GPU that is shared by time is offered as `ID::0`, `ID::1` and so on.
        let id = self.device.split("::").next()?;
        // GKE's ids are `nvidiaN`, `nvidiaN/vgpuM` and `nvidiaN/giM`.
        let (device_file, part) = id.split_once('/').unwrap_or((id, ""));
        let number_after = |text: &str, start| text.strip_prefix(start)?.parse::<u32>().ok();
        let (minor, claimed) = (number_after(device_file, "nvidia"), number_after(id, "gpu-"));
        gpus.iter().enumerate().find_map(|(at, gpu)| {
            if let Some(slot) = gpu.mig_uuids.iter().position(|uuid| uuid == id) {
                return Some((at, gpu.mig_instances.get(slot).copied()));
            }
            let is_it = gpu.uuid == id
                || gpu.pci_address.as_deref() == Some(id)
                || (minor.is_some() && gpu.minor == minor)
                // NVIDIA's DRA driver has numbered GPUs by index and by device file, so both must fit.
                || (claimed == Some(gpu.index) && claimed == gpu.minor);
            is_it.then(|| (at, number_after(part, "gi").filter(|_| minor.is_some())))
        })
    }
}
