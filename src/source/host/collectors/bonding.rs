//! Bonded network interfaces.

use crate::metrics::families;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    MEMBERS: Gauge "node_bonding_slaves" [master] "Interfaces in the bond.";
    ACTIVE: Gauge "node_bonding_active" [master] "Those whose link is up.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let class = setup.paths.sysfs.join("class/net");
    from_fn(move |reader, out| {
        for bond in reader.once(&class.join("bonding_masters"))?.split_ascii_whitespace() {
            let folder = class.join(bond);
            let Some(members) = reader.attribute(&folder, "bonding/slaves") else { continue };
            let members = members.split_ascii_whitespace();
            out.push(&MEMBERS, &[bond], members.clone().count() as f64);
            let active = members.filter(|member| {
                // Old kernels call the link `slave_`.
                let status = |link| {
                    reader.attribute(&folder, &format!("{link}_{member}/bonding_slave/mii_status"))
                };
                ["lower", "slave"].into_iter().find_map(status).is_some_and(|status| status == "up")
            });
            out.push(&ACTIVE, &[bond], active.count() as f64);
        }
        Ok(())
    })
}
