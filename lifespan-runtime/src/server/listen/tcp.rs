//! Binds all the TCP addresses of one server.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};

use socket2::{Domain, Socket, Type};

use crate::base::output::log;

/// tokio's own is 128, which a burst of connections overflows. The system may lower it.
const BACKLOG: i32 = 4096;

/// The port that the system picks for the first address may be in use at another.
const TRIES_FOR_ANY_PORT: usize = 16;

/// Gives a listener for each address that this machine has, and at least one. Those that ask for
/// port 0 all get the same port.
pub(super) fn bind_all(addresses: &[SocketAddr]) -> io::Result<Vec<TcpListener>> {
    let any_port = addresses.iter().any(|address| address.port() == 0);
    let retries = if any_port { TRIES_FOR_ANY_PORT - 1 } else { 0 };
    for _ in 0..retries {
        match try_bind_all(addresses) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            bound => return bound,
        }
    }
    try_bind_all(addresses)
}

fn try_bind_all(addresses: &[SocketAddr]) -> io::Result<Vec<TcpListener>> {
    let (mut listeners, mut picked_port, mut first_error) = (Vec::new(), 0, None);
    for &asked in addresses {
        let mut address = asked;
        if asked.port() == 0 {
            address.set_port(picked_port);
        }
        let has_ipv4_twin = addresses.iter().any(|it| it.is_ipv4() && it.port() == asked.port());
        match bind(address, has_ipv4_twin) {
            Ok(listener) => {
                if asked.port() == 0 {
                    picked_port = listener.local_addr()?.port();
                }
                listeners.push(listener);
            }
            Err(error) if !is_absent(&error) && addresses.len() > 1 => {
                return Err(io::Error::new(error.kind(), format!("{address}: {error}")));
            }
            // Such as `::1` in a container without IPv6.
            Err(error) => {
                log!(debug, %address, %error, "cannot bind one of a server's addresses");
                first_error.get_or_insert(error);
            }
        }
    }
    if listeners.is_empty() {
        let none = || io::Error::new(ErrorKind::InvalidInput, "there is no address to bind");
        return Err(first_error.unwrap_or_else(none));
    }
    Ok(listeners)
}

/// Whether a failure to bind only says that this machine lacks the address. If it is taken, clients
/// would reach whoever has it, and if it is forbidden they would reach nobody.
pub(super) fn is_absent(error: &io::Error) -> bool {
    !matches!(error.kind(), ErrorKind::AddrInUse | ErrorKind::PermissionDenied)
}

fn bind(address: SocketAddr, has_ipv4_twin: bool) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // On Windows this option would let another process take the port.
    #[cfg(not(windows))]
    socket.set_reuse_address(true)?;
    // `[::]` takes IPv4 too, unless another listener is for that. Windows has to be asked for it.
    if address.is_ipv6() && (has_ipv4_twin || cfg!(windows)) {
        socket.set_only_v6(has_ipv4_twin)?;
    }
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
