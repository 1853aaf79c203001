//! Keeps a shell's commands from the servers that were running before them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use parking_lot::Mutex;
use tokio::net::TcpSocket;

use super::Shell;
use crate::exec::{denial, linux};

/// Whether each guarded port has been in use at every look. One that was once free may be the commands' own by now.
#[derive(Default)]
pub(super) struct AlwaysInUse(Mutex<BTreeMap<u16, bool>>);

impl Shell {
    /// Those of the `guarded` ports that the next command cannot connect to.
    pub fn closed_ports(&self, guarded: &BTreeSet<u16>) -> BTreeSet<u16> {
        if !self.sandbox.settings.enabled || !linux::can_close_ports() {
            return BTreeSet::new();
        }
        let mut always_in_use = self.always_in_use.0.lock();
        let is_closed = |port: &u16| {
            let so_far = always_in_use.entry(*port).or_insert(true);
            *so_far = *so_far && is_listened_on(*port);
            *so_far
        };
        guarded.iter().copied().filter(is_closed).collect()
    }

    /// Words such as "port 5432", if a command's output says that it was kept from a closed port.
    pub fn denied_port(&self, output: &str) -> Option<String> {
        denial::denied_port(&self.closed_ports(&self.surroundings().guarded_ports), output)
    }
}

fn is_listened_on(port: u16) -> bool {
    let addresses: [IpAddr; 2] = [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
    let mut refusals = addresses.into_iter().filter_map(|address| bind(address, port).err());
    refusals.any(|error| error.kind() == io::ErrorKind::AddrInUse)
}

/// It does not listen, so a server that starts at the same moment can still have the port.
fn bind(address: IpAddr, port: u16) -> io::Result<()> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind((address, port).into())
}
