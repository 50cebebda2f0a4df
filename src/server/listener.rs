//! Listening sockets.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::net::TcpListener;

use super::connection::Stream;
use crate::config::Config;
use crate::engine::Peer;

pub struct Listener(TcpListener);

/// Opens every socket that the settings ask for.
pub fn open_all(config: &Config) -> Result<Vec<Listener>, String> {
    let mut listeners = Vec::new();
    for word in config.bind.iter().filter(|_| config.port != 0) {
        let (host, optional) =
            word.strip_prefix('-').map_or((&word[..], false), |host| (host, true));
        match bind(host, config.port, config.tcp_backlog) {
            Ok(listener) => listeners.push(Listener(listener)),
            Err(error) if optional && error.kind() != ErrorKind::AddrInUse => {
                tracing::debug!("not listening on {host:?}: {error}");
            }
            Err(error) => {
                return Err(format!(
                    "cannot listen on {} port {}: {error}",
                    host.escape_debug(),
                    config.port
                ));
            }
        }
    }
    if listeners.is_empty() {
        return Err("the settings leave nothing to listen on".into());
    }
    Ok(listeners)
}

fn bind(host: &str, port: u16, backlog: i32) -> io::Result<TcpListener> {
    let host = match host {
        "*" => "0.0.0.0",
        "::*" => "::",
        host => host,
    };
    let address: SocketAddr =
        (host, port).to_socket_addrs()?.next().ok_or(ErrorKind::AddrNotAvailable)?;
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(backlog)?;
    tracing::info!("listening on {address}");
    TcpListener::from_std(socket.into())
}

impl Listener {
    pub fn poll_accept(
        &self,
        context: &mut Context,
        config: &Config,
    ) -> Poll<io::Result<(Box<dyn Stream>, Peer)>> {
        let (stream, address) = ready!(self.0.poll_accept(context))?;
        stream.set_nodelay(true)?;
        if config.tcp_keepalive > 0 {
            let idle = Duration::from_secs(config.tcp_keepalive.min(i16::MAX as u64));
            let probes = TcpKeepalive::new()
                .with_time(idle)
                .with_interval((idle / 3).max(Duration::from_secs(1)))
                .with_retries(3);
            SockRef::from(&stream).set_tcp_keepalive(&probes)?;
        }
        let peer = Peer {
            address: address.to_string(),
            local_address: stream.local_addr()?.to_string(),
            descriptor: stream.as_raw_fd(),
            is_local: address.ip().to_canonical().is_loopback(),
        };
        Poll::Ready(Ok((Box::new(stream), peer)))
    }
}
