//! Python stacks, copied from a running process by py-spy.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use py_spy::config::LockingStrategy;
use py_spy::{Config, PythonSpy, StackTrace};

use super::process::Process;
use crate::metrics::excerpt;
use crate::model::ranks::CodeLocation;
use crate::text::decode;

const LIBRARY_FOLDERS: [&str; 2] = ["/site-packages/", "/dist-packages/"];
const MAX_FRAMES: usize = 24;
const MAX_SOURCE_BYTES: u64 = 8 << 20;
/// How often to try reading a stack, since one that changes during the copy is inconsistent.
const ATTEMPTS: usize = 3;

/// One call in a stack.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct Frame {
    pub path: String,
    pub line: u32,
    /// The function's name, without its class.
    pub function: String,
}

/// A call stack, with the innermost frame last.
pub type Stack = Vec<Frame>;

impl Frame {
    /// The file's path within an installed package, if it is in one.
    pub fn library(&self) -> Option<&str> {
        LIBRARY_FOLDERS.iter().find_map(|folder| Some(self.path.rsplit_once(folder)?.1))
    }

    pub fn is_standard(&self) -> bool {
        self.library().is_none()
            && (self.path.contains("/lib/python3") || self.path.starts_with("<frozen"))
    }

    /// Whether the frame is the job's own code, and not library or generated code.
    pub fn is_own(&self) -> bool {
        match self.path.starts_with('<') {
            true => {
                ["<string>", "<stdin>", "<ipython"].iter().any(|own| self.path.starts_with(own))
            }
            false => {
                let is_foreign = ["torchinductor", "/swarmscope_probe/"]
                    .iter()
                    .any(|part| self.path.contains(part));
                !(is_foreign || self.is_standard() || self.library().is_some())
            }
        }
    }

    pub fn file(&self) -> &str {
        self.library().unwrap_or(self.path.rsplit('/').next().unwrap_or(""))
    }

    pub fn label(&self) -> String {
        excerpt(&format!("{}:{} in {}", self.file(), self.line, self.function)).into_owned()
    }
}

/// One of a process's Python threads.
pub struct PythonThread {
    /// Python's thread id.
    pub id: u64,
    /// The kernel's thread id, if known.
    pub native_id: Option<u32>,
    pub stack: Stack,
}

/// Why a process's stacks cannot be read.
#[derive(Clone, PartialEq)]
pub enum Unreadable {
    Denied,
    Other(String),
}

/// Reads the stacks of one process.
pub struct StackReader(PythonSpy);

impl StackReader {
    pub fn open(process: &Process) -> Result<Self, Unreadable> {
        // Opening this file needs the same permission as reading the process's memory.
        let memory = std::fs::File::open(format!("/proc/{}/mem", process.pid));
        if memory.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            return Err(Unreadable::Denied);
        }
        let config = Config {
            blocking: LockingStrategy::NonBlocking,
            collect_thread_names: false,
            ..Config::default()
        };
        let spy = PythonSpy::retry_new(process.pid as py_spy::Pid, &config, ATTEMPTS as u64);
        spy.map(Self).map_err(|error| match format!("{error:#}") {
            // A container's seccomp profile may allow the open above and still refuse the read call.
            text if text.contains("Operation not permitted")
                || text.contains("Permission denied") =>
            {
                Unreadable::Denied
            }
            text => Unreadable::Other(excerpt(&text).into_owned()),
        })
    }

    fn traces(&mut self) -> Vec<StackTrace> {
        (0..ATTEMPTS).find_map(|_| self.0.get_stack_traces().ok()).unwrap_or_default()
    }

    /// The process's threads, with the main thread last. Empty if every attempt failed.
    pub fn threads(&mut self) -> Vec<PythonThread> {
        let thread = |trace: StackTrace| PythonThread {
            id: trace.thread_id,
            native_id: trace.os_thread_id.map(|id| id as u32),
            stack: Vec::from_iter(trace.frames.into_iter().rev().map(|frame| Frame {
                function: frame.name.rsplit('.').next().unwrap_or("").to_owned(),
                line: frame.line.max(0) as u32,
                path: frame.filename,
            })),
        };
        self.traces().into_iter().map(thread).collect()
    }

    /// The integer locals of the job's own functions, by name. An outer function's variable hides an inner
    /// one's.
    pub fn own_numbers(&mut self) -> BTreeMap<String, String> {
        self.0.config.dump_locals = 1;
        let frames = self.traces().into_iter().flat_map(|trace| trace.frames);
        self.0.config.dump_locals = 0;
        let is_own = |frame: &py_spy::Frame| {
            Frame { path: frame.filename.clone(), line: 0, function: String::new() }.is_own()
        };
        let locals = frames.filter(is_own).flat_map(|frame| frame.locals.unwrap_or_default());
        let locals = locals.filter_map(|local| Some((local.name, local.repr?)));
        locals.filter(|(_, value)| value.parse::<u32>().is_ok()).collect()
    }
}

/// A cache of the job's source files, as one process sees them.
#[derive(Default)]
pub struct Sources(HashMap<String, String>);

impl Sources {
    pub fn line(&mut self, frame: &Frame, process: &Process) -> String {
        let text = self
            .0
            .entry(frame.path.clone())
            .or_insert_with(|| read_source(&frame.path, process).unwrap_or_default());
        let line = frame.line.checked_sub(1).and_then(|at| text.lines().nth(at as usize));
        excerpt(line.unwrap_or("").trim()).into_owned()
    }

    pub fn place(&mut self, stack: &[Frame], process: &Process) -> CodeLocation {
        let own = stack.iter().rfind(|frame| frame.is_own());
        CodeLocation {
            stack: stack[stack.len().saturating_sub(MAX_FRAMES)..]
                .iter()
                .map(Frame::label)
                .collect(),
            line: own.map(Frame::label).unwrap_or_default(),
            source: own.map(|frame| self.line(frame, process)).unwrap_or_default(),
        }
    }
}

/// A process can name any path as its source, so read only files that its user owns or anyone may read.
fn read_source(path: &str, process: &Process) -> Option<String> {
    let path = process.own_path(path);
    let is_allowed = |found: std::fs::Metadata| {
        found.is_file() && (found.uid() == process.user || found.mode() & 0o004 != 0)
    };
    path.metadata().ok().filter(|found| found.is_file())?;
    let file =
        std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let mut bytes = Vec::new();
    file.metadata()
        .is_ok_and(is_allowed)
        .then(|| file.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes))?
        .ok()?;
    Some(decode(&bytes))
}
