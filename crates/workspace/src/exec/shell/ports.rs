//! Keeps a shell's commands from the servers that they did not start.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use parking_lot::Mutex;
use tokio::net::TcpSocket;

use super::Shell;
use crate::exec::{denial, linux};

/// Whether each guarded port was in use when the shell first looked.
#[derive(Default)]
pub(super) struct FirstInUse(Mutex<BTreeMap<u16, bool>>);

impl Shell {
    /// Those of the `guarded` ports that the next command cannot connect to.
    pub fn closed_ports(&self, guarded: &BTreeSet<u16>) -> BTreeSet<u16> {
        if !self.sandbox.settings.enabled || !linux::can_close_ports() {
            return BTreeSet::new();
        }
        let in_use: BTreeSet<u16> = guarded.iter().copied().filter(|&port| self.may_be_the_users(port)).collect();
        if in_use.is_empty() { in_use } else { &in_use - &linux::own_ports(self.registered.family) }
    }

    /// Words such as "port 5432", if a command's output says that it was kept from a closed port.
    pub fn denied_port(&self, output: &str) -> Option<String> {
        denial::denied_port(&self.closed_ports(&self.surroundings().guarded_ports), output)
    }

    /// Through a socket such as Docker's, commands can start a server that does not descend from them.
    fn may_be_the_users(&self, port: u16) -> bool {
        let is_in_use = is_listened_on(port);
        let was_in_use = *self.first_in_use.0.lock().entry(port).or_insert(is_in_use);
        is_in_use && (was_in_use || self.sandbox.settings.sockets.is_empty())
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
