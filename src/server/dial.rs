//! The connections that MIGRATE makes, on which the whole server waits.

use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use crate::engine::Link;

pub fn dial(host: &str, port: u16, timeout: Duration) -> io::Result<Box<dyn Link>> {
    let mut addresses = (host, port).to_socket_addrs()?;
    let stream = addresses.find_map(|address| TcpStream::connect_timeout(&address, timeout).ok());
    let stream = stream.ok_or(ErrorKind::NotConnected)?;
    stream.set_nodelay(true)?;
    wait_at_most(&stream, timeout)?;
    Ok(Box::new(stream))
}

fn wait_at_most(stream: &TcpStream, timeout: Duration) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))
}

impl Link for TcpStream {
    fn renew(&mut self, timeout: Duration) -> io::Result<()> {
        self.set_nonblocking(true)?;
        match self.peek(&mut [0]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => wait_at_most(self, timeout),
            _ => Err(ErrorKind::ConnectionAborted.into()),
        }
    }
}
