//! The machine's name and kernel.

use crate::metrics::{Samples, families};
use crate::model::hardware::Hardware;
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::Reader;
use crate::source::host::system_calls;

families! {
    UNAME: Gauge "node_uname_info" [domainname, machine, nodename, release, sysname, version]
        "The machine's name and kernel.";
}

pub fn open(_: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    Box::<Uname>::default()
}

#[derive(Default)]
struct Uname {
    hostname: Option<String>,
}

impl Collector for Uname {
    fn read(&mut self, _: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        if let Some(mut parts) = system_calls::uname() {
            if let Some(name) = crate::hostname::given() {
                parts[2] = name;
            }
            out.push(&UNAME, &parts.each_ref().map(String::as_str), 1.0);
            let [_, _, nodename, ..] = parts;
            self.hostname = Some(nodename);
        }
        Ok(())
    }

    fn fill(&self, hardware: &mut Hardware) {
        hardware.hostname.clone_from(&self.hostname);
    }
}
