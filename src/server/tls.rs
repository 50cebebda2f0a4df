//! A TLS stream that shakes hands inside its first reads and writes, so that the loop treats it
//! as any other connection and a stalled handshake holds up nobody.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream, rustls};

use super::connection::Stream;
use crate::engine::Engine;

/// A client that takes longer is closed: until then it holds a descriptor, and cannot even be
/// told that it is one too many.
const HANDSHAKE_TIME: Duration = Duration::from_secs(30);

type Secured = TlsStream<TcpStream>;

enum Tls {
    Handshaking(Pin<Box<dyn Future<Output = io::Result<Secured>>>>),
    Ready(Box<Secured>),
    Failed,
}

/// Must be called inside the runtime.
pub fn accept(engine: &Engine, stream: TcpStream) -> io::Result<Box<dyn Stream>> {
    let acceptor = TlsAcceptor::from(engine.tls_server().ok_or(ErrorKind::Unsupported)?);
    let handshake = tokio::time::timeout(HANDSHAKE_TIME, acceptor.accept(stream));
    Ok(Box::new(Tls::Handshaking(Box::pin(async { Ok(handshake.await??.into()) }))))
}

/// Secures the link to a primary.
pub fn connect(engine: &Engine, host: &str, stream: TcpStream) -> io::Result<Box<dyn Stream>> {
    let connector = TlsConnector::from(engine.tls_client().ok_or(ErrorKind::Unsupported)?);
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let handshake = connector.connect(name, stream);
    Ok(Box::new(Tls::Handshaking(Box::pin(async { Ok(handshake.await?.into()) }))))
}

/// Health checks connect and leave all the time, so only a certificate's fault is worth a warning.
fn report(error: &io::Error) {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(why)) => {
            tracing::warn!("a TLS peer's certificate was refused: {why}");
        }
        _ => tracing::debug!("a TLS handshake failed: {error}"),
    }
}

impl Tls {
    #[inline]
    fn poll_secured(&mut self, context: &mut Context) -> Poll<io::Result<Pin<&mut Secured>>> {
        if let Tls::Handshaking(handshake) = self {
            let outcome = ready!(handshake.as_mut().poll(context));
            *self = Tls::Failed;
            *self = Tls::Ready(outcome.inspect_err(report)?.into());
        }
        Poll::Ready(match self {
            Tls::Ready(stream) => Ok(Pin::new(stream)),
            _ => Err(ErrorKind::NotConnected.into()),
        })
    }
}

impl AsyncRead for Tls {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        ready!(self.get_mut().poll_secured(context))?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Tls {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.get_mut().poll_secured(context))?.poll_write(context, bytes)
    }

    // These two leave a handshake alone: if they finished it, input that came with its last
    // message would wait unread.
    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let Tls::Ready(stream) = self.get_mut() else { return Poll::Ready(Ok(())) };
        Pin::new(stream).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let Tls::Ready(stream) = self.get_mut() else { return Poll::Ready(Ok(())) };
        Pin::new(stream).poll_shutdown(context)
    }
}
