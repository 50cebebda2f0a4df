//! The `tls-*` settings, read into the configurations that new connections use.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_rustls::rustls::crypto::{self, CryptoProvider};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{self, ClientConfig, ServerConfig, SupportedProtocolVersion, version};

use super::trust::Trust;
use crate::config::{Certificates, Config};
use crate::engine::Engine;

type Result<T> = std::result::Result<T, String>;
type Chain = Vec<CertificateDer<'static>>;

#[derive(Default)]
pub struct Tls {
    server: Option<Arc<ServerConfig>>,
    client: Option<Arc<ClientConfig>>,
}

impl Tls {
    /// Reads the files that the settings name, as far as they are needed.
    pub fn load(config: &Config) -> Result<Tls> {
        let load = || {
            let server = (config.tls_port != 0).then(|| for_server(config)).transpose()?;
            let client = config.tls_replication.then(|| for_client(config)).transpose()?;
            Ok(Tls { server: server.map(Arc::new), client: client.map(Arc::new) })
        };
        load().map_err(|why: String| format!("Unable to update TLS configuration: {why}"))
    }
}

impl Engine {
    /// For connections to `tls-port`.
    pub fn tls_server(&self) -> Option<Arc<ServerConfig>> {
        self.acl.tls.server.clone()
    }

    /// For the link to a primary, with `tls-replication`.
    pub fn tls_client(&self) -> Option<Arc<ClientConfig>> {
        self.acl.tls.client.clone()
    }
}

fn for_server(config: &Config) -> Result<ServerConfig> {
    let provider = provider(config)?;
    let identity = identity(&provider, &config.tls_cert_file, &config.tls_key_file)?;
    let verifier = if config.tls_auth_clients == Certificates::Unasked {
        WebPkiClientVerifier::no_client_auth()
    } else {
        let mut trust = trust(config, &provider)?;
        trust.is_optional = config.tls_auth_clients == Certificates::Optional;
        Arc::new(trust)
    };
    let builder = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions(config)?)
        .map_err(|error| error.to_string())?;
    Ok(builder.with_client_cert_verifier(verifier).with_cert_resolver(identity))
}

fn for_client(config: &Config) -> Result<ClientConfig> {
    let provider = provider(config)?;
    let verifier = trust(config, &provider)?;
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(config)?)
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let pairs = [
        (&config.tls_client_cert_file, &config.tls_client_key_file),
        (&config.tls_cert_file, &config.tls_key_file),
    ];
    let Some((cert_file, key_file)) = pairs.into_iter().find(|pair| is_set(pair.0)) else {
        return Ok(builder.with_no_client_auth());
    };
    Ok(builder.with_client_cert_resolver(identity(&provider, cert_file, key_file)?))
}

fn is_set(path: &Path) -> bool {
    !path.as_os_str().is_empty()
}

fn certificates(path: &Path) -> Result<Chain> {
    let chain: Option<Chain> =
        CertificateDer::pem_slice_iter(&read_pem(path)?).map(|item| item.ok()).collect();
    chain
        .filter(|chain| !chain.is_empty())
        .ok_or_else(|| format!("{path:?} holds no certificate in PEM"))
}

fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let text = std::fs::read(path).map_err(|error| format!("cannot read {path:?}: {error}"))?;
    Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).into())
}

fn identity(
    provider: &CryptoProvider,
    cert_file: &Path,
    key_file: &Path,
) -> Result<Arc<SingleCertAndKey>> {
    if !is_set(cert_file) || !is_set(key_file) {
        return Err(
            "a certificate and its key are needed: see tls-cert-file and tls-key-file".into()
        );
    }
    let chain = certificates(cert_file)?;
    // The parser's own errors quote the file.
    let key = PrivateKeyDer::from_pem_slice(&read_pem(key_file)?)
        .map_err(|_| format!("{key_file:?} holds no unencrypted private key in PEM"))?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .map_err(|error| format!("{key_file:?}: {error}"))?;
    // rustls's own check refuses X.509 version 1, which `openssl x509 -req` has long made.
    if key.public_key().is_some_and(|public| memchr::memmem::find(&chain[0], &public).is_none()) {
        return Err(format!(
            "{key_file:?} is not the key of the first certificate in {cert_file:?}"
        ));
    }
    Ok(Arc::new(CertifiedKey::new(chain, key).into()))
}

fn trust(config: &Config, provider: &CryptoProvider) -> Result<Trust> {
    let file = &config.tls_ca_cert_file;
    let mut authorities = if is_set(file) { certificates(file)? } else { Vec::new() };
    let directory = &config.tls_ca_cert_dir;
    if is_set(directory) {
        let entries =
            directory.read_dir().map_err(|error| format!("cannot read {directory:?}: {error}"))?;
        let files: Vec<PathBuf> =
            entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()).collect();
        authorities.extend(files.iter().flat_map(|path| certificates(path)).flatten());
    }
    let none = "tls-ca-cert-file or tls-ca-cert-dir must hold an authority to check peers against";
    Ok(Trust::new(authorities, provider.signature_verification_algorithms).ok_or(none)?)
}

fn versions(config: &Config) -> Result<Vec<&'static SupportedProtocolVersion>> {
    if config.tls_protocols.is_empty() {
        return Ok(rustls::ALL_VERSIONS.into());
    }
    let mut versions = Vec::new();
    for name in &config.tls_protocols {
        match &name.to_ascii_lowercase()[..] {
            "tlsv1.2" => versions.push(&version::TLS12),
            "tlsv1.3" => versions.push(&version::TLS13),
            // Allowed by the setting, but never spoken.
            "tlsv1" | "tlsv1.1" => {}
            _ => return Err(format!("tls-protocols: {name:?} is not a version of TLS")),
        }
    }
    if versions.is_empty() {
        Err("tls-protocols must include TLSv1.2 or TLSv1.3".into())
    } else {
        Ok(versions)
    }
}

pub(super) fn provider(config: &Config) -> Result<Arc<CryptoProvider>> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let mut provider = crypto::ring::default_provider();
    if !config.tls_ciphersuites.is_empty() {
        let wanted = String::from_utf8_lossy(&config.tls_ciphersuites).replace("TLS_", "TLS13_");
        provider.cipher_suites.retain(|suite| {
            suite.tls13().is_none()
                || wanted.split(':').any(|name| suite.suite().as_str() == Some(name))
        });
        if provider.cipher_suites.iter().all(|suite| suite.tls13().is_none()) {
            return Err("tls-ciphersuites names no suite that this server has".into());
        }
    }
    Ok(provider.into())
}
