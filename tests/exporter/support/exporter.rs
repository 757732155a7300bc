use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};

use super::metrics::Metrics;
use super::{PATIENCE, eventually};

/// The program, with none of the developer's own settings or Manta profile.
pub fn swarmscope(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_swarmscope"));
    command.env_clear().env("HOME", "/nonexistent").stdin(Stdio::null()).args(args);
    // Otherwise a busy test machine would add warnings to the logs under test.
    command.envs([("SWARMSCOPE_THRESHOLD_CPU", "100"), ("SWARMSCOPE_THRESHOLD_MEMORY", "100")]);
    // Otherwise the containers on a test machine would show in every scrape.
    command.env("SWARMSCOPE_NO_COLLECTOR_JOBS", "true");
    command
}

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|out| String::from_utf8(out).unwrap());
    Finished { status: output.status.code().unwrap(), stdout, stderr }
}

/// The rows that `swarmscope rounds` prints for these sources.
pub fn rounds(flags: &[&str]) -> Vec<serde_json::Value> {
    let done = finish(swarmscope(&["rounds", "--format=json"]).args(flags));
    assert_eq!(done.status, 0, "{}", done.stderr);
    serde_json::from_str(&done.stdout).unwrap()
}

impl Finished {
    /// Exit status 2 and one line that has all of `parts`.
    #[track_caller]
    pub fn assert_refused(&self, parts: &[&str]) {
        assert_eq!((self.status, self.stderr.lines().count()), (2, 1), "{}", self.stderr);
        parts
            .iter()
            .for_each(|part| assert!(self.stderr.contains(part), "{part}: {}", self.stderr));
    }
}

pub struct Exporter {
    pub child: Child,
    pub address: String,
    log: Arc<Mutex<String>>,
}

pub struct Reply {
    pub status: u16,
    /// The headers, in lower case.
    pub headers: String,
    pub body: Vec<u8>,
}

impl Exporter {
    pub fn start(command: &mut Command) -> Self {
        command.env("SWARMSCOPE_WEB_LISTEN_ADDRESS", "127.0.0.1:0");
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::new(Mutex::new(String::new()));
        let (lines, sink) = (BufReader::new(child.stderr.take().unwrap()).lines(), log.clone());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| sink.lock().unwrap().extend([&line, "\n"]));
        });
        let mut exporter = Self { child, address: String::new(), log };
        let address = || {
            Some(
                exporter
                    .log()
                    .split_once("listening on http")?
                    .1
                    .split_once("://")?
                    .1
                    .split_once('/')?
                    .0
                    .to_owned(),
            )
        };
        exporter.address = eventually(|| exporter.log(), address);
        exporter
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for_log(&self, part: &str) {
        eventually(
            || format!("{part} in {}", self.log()),
            || self.log().contains(part).then_some(()),
        );
    }

    pub fn request(&self, method_and_path: &str, headers: &str) -> Reply {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!("{method_and_path} HTTP/1.0\r\n{headers}\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let body =
            bytes.split_off(bytes.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
        let headers = String::from_utf8(bytes).unwrap().to_lowercase();
        Reply { status: headers[9..12].parse().unwrap(), headers, body }
    }

    pub fn scrape(&self) -> Metrics {
        let reply = self.request("GET /metrics", "");
        assert_eq!(reply.status, 200);
        Metrics::parse(String::from_utf8(reply.body).unwrap())
    }

    #[track_caller]
    pub fn scrape_until(&self, holds: impl Fn(&Metrics) -> bool) -> Metrics {
        eventually(
            || format!("{}\n{}", self.scrape().text, self.log()),
            || Some(self.scrape()).filter(&holds),
        )
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, value: f64) -> Metrics {
        self.scrape_until(|metrics| metrics.get(selector) == Some(value))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait_for_exit(&mut self) -> Option<i32> {
        eventually(|| "the exit".to_owned(), || self.child.try_wait().unwrap()).code()
    }

    pub fn assert_stops_cleanly(mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.wait_for_exit(), Some(0), "{}", self.log());
    }

    pub fn proc_file(&self, name: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.child.id())).unwrap()
    }

    /// Counts the entries of the process's `task` or `fd` folder.
    pub fn count(&self, folder: &str) -> usize {
        std::fs::read_dir(format!("/proc/{}/{folder}", self.child.id())).unwrap().count()
    }

    /// Waits, because an exiting thread is still counted.
    #[track_caller]
    pub fn wait_for_threads(&self, most: usize) {
        let describe = || format!("{} threads, not {most}", self.count("task"));
        eventually(describe, || (self.count("task") <= most).then_some(()));
    }

    /// How many read calls the process has made.
    pub fn reads(&self) -> usize {
        self.proc_file("io")
            .split_once("syscr: ")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    pub fn heap_kib(&self) -> u64 {
        self.status_number("RssAnon:")
    }

    pub fn peak_mib(&self) -> u64 {
        self.status_number("VmHWM:") / 1024
    }

    /// The peak without the program's own code, which is far larger in a test's build than in a release.
    pub fn peak_data_mib(&self) -> u64 {
        (self.status_number("VmHWM:") - self.status_number("RssFile:")) / 1024
    }

    fn status_number(&self, key: &str) -> u64 {
        let status = self.proc_file("status");
        status.split_once(key).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
