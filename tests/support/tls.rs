//! A certificate authority, the files that it issues, and TLS clients that trust it.

use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::{Command, PATIENCE, Reply, free_port};

pub type TlsStream = StreamOwned<ClientConnection, TcpStream>;

/// Its directory holds `ca.crt`, and `server.crt` with `server.key`, which suit a client too.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: TempDir,
}

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, dir: tempfile::tempdir().unwrap() };
        fs::write(authority.path("ca.crt"), authority.issuer.pem()).unwrap();
        authority.issue("server");
        authority
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn sign(&self) -> (rcgen::Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["127.0.0.1".into(), "localhost".into()]).unwrap();
        (params.signed_by(&key, &self.issuer).unwrap(), key)
    }

    /// Writes a new `NAME.crt` and `NAME.key`.
    pub fn issue(&self, name: &str) {
        let (certificate, key) = self.sign();
        fs::write(self.path(&format!("{name}.crt")), certificate.pem()).unwrap();
        fs::write(self.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
    }

    /// A free port, and the flags that make a server speak TLS on it.
    pub fn flags(&self) -> (u16, String) {
        let [cert, key, ca] = ["server.crt", "server.key", "ca.crt"].map(|name| self.path(name));
        let port = free_port();
        let files =
            format!("--tls-cert-file {cert:?} --tls-key-file {key:?} --tls-ca-cert-file {ca:?}");
        (port, format!("--tls-port {port} {files}"))
    }

    /// Trusts this authority, and shows a certificate from `signer`.
    pub fn client_config(&self, signer: Option<&Authority>) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        #[expect(deprecated, reason = "it picks the one provider that is built in")]
        let builder = ClientConfig::builder().with_root_certificates(roots);
        let Some((certificate, key)) = signer.map(Authority::sign) else {
            return builder.with_no_client_auth();
        };
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        builder.with_client_auth_cert(vec![certificate.into()], key).unwrap()
    }

    /// A connection that has done its part of the handshake.
    pub fn connect(&self, port: u16, signer: Option<&Authority>) -> io::Result<TlsStream> {
        let (config, host) = (Arc::new(self.client_config(signer)), Ipv4Addr::LOCALHOST);
        let mut socket = TcpStream::connect((host, port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut session = ClientConnection::new(config, host.into()).map_err(io::Error::other)?;
        session.complete_io(&mut socket)?;
        Ok(StreamOwned::new(session, socket))
    }
}

/// Runs one command on any kind of stream.
pub fn ask(stream: &mut (impl Read + Write), command: impl Into<Command>) -> io::Result<Reply> {
    let mut bytes = Vec::new();
    command.into().encode(&mut bytes);
    stream.write_all(&bytes)?;
    stream.flush()?;
    Reply::read(&mut BufReader::new(stream))
}
