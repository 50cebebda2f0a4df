//! Listening sockets: TCP, TLS and Unix.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::PathBuf;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{Domain, SockAddr, SockRef, Socket, TcpKeepalive, Type};
use tokio::net::{TcpListener, TcpStream, UnixListener};

use super::connection::Stream;
use super::tls;
use crate::config::Config;
use crate::engine::{Engine, Peer};

pub enum Listener {
    Tcp(TcpListener),
    Tls(TcpListener),
    Unix(UnixListener),
}

/// Opens every socket that the settings ask for.
pub fn open_all(config: &Config) -> Result<Vec<Listener>, String> {
    let mut listeners: Vec<_> =
        open_port(config, config.port)?.into_iter().map(Listener::Tcp).collect();
    listeners.extend(open_port(config, config.tls_port)?.into_iter().map(Listener::Tls));
    if !config.unixsocket.as_os_str().is_empty() {
        let failed = |error| format!("cannot listen on {:?}: {error}", config.unixsocket);
        listeners.push(Listener::Unix(bind_unix(config).map_err(failed)?));
    }
    if listeners.is_empty() {
        return Err("the settings leave nothing to listen on".into());
    }
    Ok(listeners)
}

fn open_port(config: &Config, port: u16) -> Result<Vec<TcpListener>, String> {
    let mut listeners = Vec::new();
    for word in config.bind.iter().filter(|_| port != 0) {
        let (host, optional) =
            word.strip_prefix('-').map_or((&word[..], false), |host| (host, true));
        match bind(host, port, config.tcp_backlog) {
            Ok(listener) => listeners.push(listener),
            Err(error) if optional && error.kind() != ErrorKind::AddrInUse => {
                tracing::debug!("not listening on {host:?}: {error}");
            }
            Err(error) => {
                return Err(format!(
                    "cannot listen on {} port {port}: {error}",
                    host.escape_debug()
                ));
            }
        }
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

fn bind_unix(config: &Config) -> io::Result<UnixListener> {
    let (path, address) = (&config.unixsocket, SockAddr::unix(&config.unixsocket)?);
    let new_socket = || {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.set_nonblocking(true).map(|()| socket)
    };
    // Only a socket that nobody listens on is replaced. Anything else there fails the bind.
    if fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket())
        && new_socket()?
            .connect(&address)
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    {
        fs::remove_file(path)?;
    }
    let socket = new_socket()?;
    socket.bind(&address)?;
    // Nobody can connect before `listen`, so the umask's permissions are never in force.
    if config.unixsocketperm != 0 {
        fs::set_permissions(path, Permissions::from_mode(config.unixsocketperm))?;
    }
    socket.listen(config.tcp_backlog)?;
    tracing::info!("listening on {path:?}");
    UnixListener::from_std(OwnedFd::from(socket).into())
}

/// The file of the Unix socket that this server has opened. Dropping it removes the file.
pub struct SocketFile(PathBuf);

impl SocketFile {
    pub fn of(config: &Config) -> Option<SocketFile> {
        // The whole path is fixed now, as `dir` may change.
        let is_set = !config.unixsocket.as_os_str().is_empty();
        is_set.then(|| SocketFile(config.dir.join(&config.unixsocket)))
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::warn!("cannot remove {:?}: {error}", self.0);
        }
    }
}

impl Listener {
    pub fn poll_accept(
        &self,
        context: &mut Context,
        engine: &Engine,
    ) -> Poll<io::Result<(Box<dyn Stream>, Peer)>> {
        let prepare = |stream: &TcpStream, address| prepare(stream, address, &engine.config);
        Poll::Ready(Ok(match self {
            Listener::Tcp(listener) => {
                let (stream, peer) = ready!(poll_tcp(listener, context, prepare))?;
                (Box::new(stream), peer)
            }
            Listener::Tls(listener) => {
                let (stream, peer) = ready!(poll_tcp(listener, context, prepare))?;
                (tls::accept(engine, stream)?, peer)
            }
            Listener::Unix(listener) => {
                let (stream, _) = ready!(listener.poll_accept(context))?;
                let address = format!("{}:0", engine.config.unixsocket.display());
                let descriptor = stream.as_raw_fd();
                let peer =
                    Peer { local_address: address.clone(), address, descriptor, is_local: true };
                (Box::new(stream), peer)
            }
        }))
    }
}

/// An error is the listener's own. One connection's failure only closes that connection.
fn poll_tcp(
    listener: &TcpListener,
    context: &mut Context,
    prepare: impl FnOnce(&TcpStream, SocketAddr) -> io::Result<Peer>,
) -> Poll<io::Result<(TcpStream, Peer)>> {
    let error = match ready!(listener.poll_accept(context)) {
        Ok((stream, address)) => match prepare(&stream, address) {
            Ok(peer) => return Poll::Ready(Ok((stream, peer))),
            Err(error) => error,
        },
        Err(error) if error.kind() == ErrorKind::ConnectionAborted => error,
        Err(error) => return Poll::Ready(Err(error)),
    };
    tracing::warn!("dropping a new connection: {error}");
    // Others may be waiting behind it.
    context.waker().wake_by_ref();
    Poll::Pending
}

/// Sets a connected socket's options, and describes it.
pub fn prepare(stream: &TcpStream, address: SocketAddr, config: &Config) -> io::Result<Peer> {
    stream.set_nodelay(true)?;
    if config.tcp_keepalive > 0 {
        let idle = Duration::from_secs(config.tcp_keepalive.min(i16::MAX as u64));
        let probes = TcpKeepalive::new()
            .with_time(idle)
            .with_interval((idle / 3).max(Duration::from_secs(1)))
            .with_retries(3);
        SockRef::from(stream).set_tcp_keepalive(&probes)?;
    }
    Ok(Peer {
        address: address.to_string(),
        local_address: stream.local_addr()?.to_string(),
        descriptor: stream.as_raw_fd(),
        is_local: address.ip().to_canonical().is_loopback(),
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_socket_that_refuses_its_options_costs_only_itself() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let _context = runtime.enter();
        let listener = bind("127.0.0.1", 0, 8).unwrap();
        let connect = || std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut first, second) = (connect(), connect());
        let (refused, config) = (first.local_addr().unwrap(), Config::default());
        let prepare = |stream: &TcpStream, address| match address == refused {
            true => Err(ErrorKind::InvalidInput.into()),
            false => prepare(stream, address, &config),
        };
        let accepting = std::future::poll_fn(|context| poll_tcp(&listener, context, prepare));
        let accepted = runtime.block_on(tokio::time::timeout(Duration::from_secs(30), accepting));
        assert_eq!(accepted.unwrap().unwrap().1.address, second.local_addr().unwrap().to_string());
        assert_eq!(first.read(&mut [0]).unwrap(), 0);
    }
}
