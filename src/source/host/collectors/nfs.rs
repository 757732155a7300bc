//! The NFS client's calls.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    PACKETS: Counter "node_nfs_packets_total" [protocol] "Packets sent and received.";
    CONNECTIONS: Counter "node_nfs_connections_total" [] "TCP connections made.";
    CALLS: Counter "node_nfs_rpcs_total" [] "Remote calls.";
    RETRANSMISSIONS: Counter "node_nfs_rpc_retransmissions_total" [] "Calls sent again.";
    REFRESHES: Counter "node_nfs_rpc_authentication_refreshes_total" [] "Credentials refreshed.";
    REQUESTS: Counter "node_nfs_requests_total" [proto, method] "Calls by version and procedure.";
}

/// Each version's procedures in the kernel's order, as node_exporter spells them.
const PROCEDURES: [(&str, &str); 3] = [
    (
        "2",
        "Null GetAttr SetAttr Root Lookup ReadLink Read WrCache Write Create Remove Rename Link \
         SymLink MkDir RmDir ReadDir FsStat",
    ),
    (
        "3",
        "Null GetAttr SetAttr Lookup Access ReadLink Read Write Create MkDir SymLink MkNod Remove \
         RmDir Rename Link ReadDir ReadDirPlus FsStat FsInfo PathConf Commit",
    ),
    (
        "4",
        "Null Read Write Commit Open OpenConfirm OpenNoattr OpenDowngrade Close Setattr FsInfo Renew \
         SetClientID SetClientIDConfirm Lock Lockt Locku Access Getattr Lookup LookupRoot Remove \
         Rename Link Symlink Create Pathconf StatFs ReadLink ReadDir ServerCaps DelegReturn GetACL \
         SetACL FsLocations ReleaseLockowner Secinfo FsidPresent ExchangeID CreateSession \
         DestroySession Sequence GetLeaseTime ReclaimComplete GetDeviceInfo LayoutGet LayoutCommit \
         LayoutReturn SecinfoNoName TestStateID FreeStateID GetDeviceList BindConnToSession \
         DestroyClientID Seek Allocate DeAllocate LayoutStats Clone",
    ),
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    KernelFile::single_record(setup.net_file("rpc/nfs")).parsed_by(parse)
}

pub fn parse(text: &str, out: &mut Samples) {
    for (name, rest) in lines(text).filter_map(|line| line.split_once(' ')) {
        let mut values = rest.split_ascii_whitespace().map_while(count);
        if name == "net" {
            out.push_some(&PACKETS, &["udp"], values.nth(1));
            out.push_some(&PACKETS, &["tcp"], values.next());
            out.push_some(&CONNECTIONS, &[], values.next());
        } else if name == "rpc" {
            for (family, value) in [&CALLS, &RETRANSMISSIONS, &REFRESHES].into_iter().zip(values) {
                out.push(family, &[], value);
            }
        } else if let Some((version, methods)) =
            PROCEDURES.iter().find(|(version, _)| name.strip_prefix("proc") == Some(version))
        {
            // The first number says how many follow.
            for (method, value) in methods.split(' ').zip(values.skip(1)) {
                out.push(&REQUESTS, &[version, method], value);
            }
        }
    }
}
