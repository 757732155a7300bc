//! Classifies a stack: its training phase, and what its thread waits for.

use super::stacks::Frame;
use crate::model::ranks::{HotLine, Phase, has_slow_name};

/// Library files in which a sleeping thread is waiting for other ranks.
const COLLECTIVE_FILES: [&str; 11] = [
    "torch/distributed/distributed_c10d.py",
    "torch/distributed/c10d_logger.py",
    "torch/distributed/_functional_collectives.py",
    "torch/distributed/rendezvous.py",
    "torch/distributed/fsdp/",
    "torch/distributed/pipelining/",
    "torch/nn/parallel/distributed.py",
    "deepspeed/comm/",
    "horovod/",
    "ray/train/",
    "jax/",
];
/// Calls that go straight into C, and so show only in the text of the job's own line.
const COLLECTIVE_CALLS: [&str; 5] =
    ["block_until_ready(", ".Allreduce(", ".allreduce(", ".Barrier(", ".Bcast("];
/// Calls that synchronise with the GPU, and so also wait for any collective queued on it.
const GPU_READS: [&str; 5] = [".item(", ".cpu(", ".tolist(", "synchronize(", "float("];
/// Calls in which a thread waits for something other than another rank.
const OWN_WAITS: [&str; 7] =
    ["sleep(", ".acquire(", "open(", ".read(", ".recv(", "input(", "with "];
/// Library files in which a process waits for work from a server.
const IDLE_FILES: [&str; 5] =
    ["flwr/", "grpc/", "ray/_private/worker.py", "distributed/worker.py", "ipykernel/"];
const CHECKPOINT_FILES: [&str; 4] =
    ["torch/serialization.py", "torch/distributed/checkpoint/", "safetensors/", "orbax/"];
const COMPILER_FILES: [&str; 4] = [
    "torch/_dynamo/convert_frame.py",
    "torch/_inductor/compile_fx.py",
    "jax/_src/compiler.py",
    "triton/compiler/",
];

/// What a thread is doing, judged from one stack.
#[derive(Clone, Default)]
pub struct StackActivity {
    /// The phase that applies unless the thread is waiting.
    pub phase: Phase,
    /// The collective in the stack. Counts as waiting only if the thread is asleep or has a GPU.
    pub collective: Option<String>,
    /// The thread waits for something local, such as a sleep, a lock or a file.
    pub is_own_wait: bool,
    /// The thread waits for a batch from a data loader worker.
    pub awaits_worker: bool,
    /// The thread waits for work from a server.
    pub is_idle: bool,
    /// An activity that can legitimately take long, such as "compiling". Completes "it is ...".
    pub excuse: Option<&'static str>,
}

fn is_in(frame: &Frame, files: &[&str]) -> bool {
    frame.library().is_some_and(|path| files.iter().any(|file| path.starts_with(file)))
}

/// Whether this is the loop of a loader's worker.
pub fn is_worker_loop(frame: &Frame) -> bool {
    is_in(frame, &["torch/utils/data/_utils/worker.py"])
}

/// The frames called from the innermost frame of the job's code, or all frames if there is none.
fn called(stack: &[Frame]) -> &[Frame] {
    &stack[stack.iter().rposition(Frame::is_own).map_or(0, |at| at + 1)..]
}

impl StackActivity {
    /// `source` is the text of the innermost line of the job's own code.
    pub fn of(stack: &[Frame], source: &str, has_gpu: bool) -> Self {
        let has = |files: &[&str]| stack.iter().any(|frame| is_in(frame, files));
        let called = called(stack);
        let innermost_library = called.iter().rfind(|frame| !frame.is_standard());
        let is_bare =
            |calls: &[&str]| called.is_empty() && calls.iter().any(|call| source.contains(call));
        let collective = match innermost_library {
            Some(frame) if is_in(frame, &["torch/autograd/"]) => Some("backward".to_owned()),
            Some(frame) if is_in(frame, &COLLECTIVE_FILES) => Some(collective_name(called, frame)),
            Some(frame) if has_gpu && is_in(frame, &["torch/cuda/"]) => {
                Some(frame.function.clone())
            }
            _ if is_bare(&COLLECTIVE_CALLS) || (has_gpu && is_bare(&GPU_READS)) => {
                Some(String::new())
            }
            _ => None,
        };
        let is_importing = stack.iter().any(|frame| frame.path.starts_with("<frozen importlib"));
        let is_compiling = has(&COMPILER_FILES);
        // During an import, a library's frames say nothing about the phase.
        let phase = if is_importing { Phase::Other } else { phase(stack) };
        let has_slow_name =
            stack.iter().any(|frame| frame.is_own() && has_slow_name(&frame.function));
        let excuses = [
            (phase == Phase::Checkpoint, "saving or loading a checkpoint"),
            (is_compiling, "compiling"),
            (is_importing, "importing"),
            (has_slow_name, "in a function that saves, evaluates or transfers, by its name"),
        ];
        Self {
            phase,
            collective: collective.filter(|_| !is_compiling && !is_importing),
            is_own_wait: is_bare(&OWN_WAITS) || called.last().is_some_and(Frame::is_standard),
            awaits_worker: called.iter().any(|frame| frame.function == "_try_get_data"),
            is_idle: innermost_library.is_some_and(|frame| is_in(frame, &IDLE_FILES)),
            excuse: excuses.into_iter().find_map(|(applies, what)| applies.then_some(what)),
        }
    }
}

/// The name of torch's public function, such as `all_reduce`. Empty if the stack does not show it.
fn collective_name(called: &[Frame], innermost: &Frame) -> String {
    let public = called.iter().find(|frame| is_in(frame, &COLLECTIVE_FILES[..1]));
    match public {
        Some(frame) => frame.function.clone(),
        // JAX's and DDP's inner functions say nothing of which collective it is.
        None if is_in(innermost, &["deepspeed/comm/", "horovod/"]) => innermost.function.clone(),
        None => String::new(),
    }
}

fn phase(stack: &[Frame]) -> Phase {
    let has = |files: &[&str]| stack.iter().any(|frame| is_in(frame, files));
    let mut own = Vec::from_iter(
        stack.iter().filter(|frame| frame.is_own()).map(|frame| frame.function.clone()),
    );
    let line = HotLine {
        line: format!(" in {}", own.pop().unwrap_or_default()),
        callers: own,
        callee: called(stack)
            .first()
            .map(|frame| format!("{} {}", frame.file(), frame.function))
            .unwrap_or_default(),
        ..HotLine::default()
    };
    let phases = [
        (has(&CHECKPOINT_FILES), Phase::Checkpoint),
        (has(&["torch/utils/data/"]), Phase::Data),
        (has(&["torch/autograd/__init__.py"]), Phase::Backward),
        (has(&["torch/nn/modules/module.py", "jax/"]), Phase::Forward),
        (has(&["torch/optim/"]), Phase::Optimizer),
        (line.is_loading(), Phase::Data),
    ];
    phases.into_iter().find_map(|(applies, phase)| applies.then_some(phase)).unwrap_or_default()
}
