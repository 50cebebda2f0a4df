//! Checking the certificate of a TLS peer, client or primary.
//!
//! webpki does the checking, but it is made for the web, and refuses two kinds of certificate
//! that Redis takes and that people make with one `openssl` command: X.509 version 1, and a
//! self-signed one that is its own authority.
//!
//! As in Redis, host names are not checked. Failover depends on that: Sentinel gives a replica
//! its new primary as an IP address.

use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm, UnixTime,
};
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, RootCertStore,
    SignatureScheme,
};
use webpki::{EndEntityCert, KeyUsage};

#[derive(Debug)]
pub struct Trust {
    authorities: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    subjects: Vec<DistinguishedName>,
    algorithms: WebPkiSupportedAlgorithms,
    /// A client may come without a certificate.
    pub is_optional: bool,
}

impl Trust {
    /// `None` if no authority can be read.
    pub fn new(
        authorities: Vec<CertificateDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Option<Trust> {
        let mut roots = RootCertStore::empty();
        let (added, _) = roots.add_parsable_certificates(authorities.iter().cloned());
        (added > 0).then(|| Trust {
            subjects: roots.subjects(),
            authorities,
            roots,
            algorithms,
            is_optional: false,
        })
    }

    fn check(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
        usage: KeyUsage,
    ) -> Result<(), Error> {
        let upgrade = Upgrade::of(certificate);
        let algorithms: Vec<_> =
            self.algorithms.all.iter().map(|&inner| AsSigned(inner, upgrade.as_ref())).collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> =
            algorithms.iter().map(|algorithm| algorithm as _).collect();
        let readable = upgrade.as_ref().map_or(certificate, |upgrade| &upgrade.certificate);
        let outcome = EndEntityCert::try_from(readable).and_then(|parsed| {
            parsed
                .verify_for_usage(
                    &algorithms,
                    &self.roots.roots,
                    intermediates,
                    now,
                    usage,
                    None,
                    None,
                )
                .map(drop)
        });
        match outcome {
            // webpki has checked the dates by then.
            Err(webpki::Error::CaUsedAsEndEntity)
                if self.authorities.iter().any(|own| own == certificate) =>
            {
                Ok(())
            }
            Err(webpki::Error::UnknownIssuer) => Err(CertificateError::UnknownIssuer.into()),
            Err(webpki::Error::CertExpired { .. }) => Err(CertificateError::Expired.into()),
            other => other.map_err(|why| {
                CertificateError::Other(OtherError(std::sync::Arc::new(why))).into()
            }),
        }
    }
}

/// A version 1 certificate, which has no version field, with the field of version 3 added.
#[derive(Debug)]
struct Upgrade {
    certificate: CertificateDer<'static>,
    /// The signed part, with the field and as it was signed.
    new_body: Vec<u8>,
    old_body: Vec<u8>,
}

impl Upgrade {
    fn of(certificate: &[u8]) -> Option<Upgrade> {
        const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];
        const INTEGER: u8 = 2;
        let mut parts = split(certificate)?;
        let old_body = parts.first()?.clone();
        let mut fields = split(&old_body)?;
        if fields.first()?.first() != Some(&INTEGER) {
            return None;
        }
        fields.insert(0, VERSION_3.into());
        parts[0] = join(&fields);
        Some(Upgrade { certificate: join(&parts).into(), new_body: parts.swap_remove(0), old_body })
    }
}

/// The elements of a DER sequence.
fn split(sequence: &[u8]) -> Option<Vec<Vec<u8>>> {
    yasna::parse_der(sequence, |reader| reader.collect_sequence_of(|element| element.read_der()))
        .ok()
}

fn join(elements: &[Vec<u8>]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|writer| {
            elements.iter().for_each(|element| writer.next().write_der(element))
        });
    })
}

/// Checks the signature of an upgraded certificate against the bytes that were signed.
#[derive(Debug)]
struct AsSigned<'a>(&'a dyn SignatureVerificationAlgorithm, Option<&'a Upgrade>);

impl SignatureVerificationAlgorithm for AsSigned<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let upgrade = self.1.filter(|upgrade| upgrade.new_body == message);
        self.0.verify_signature(
            key,
            upgrade.map_or(message, |upgrade| &upgrade.old_body),
            signature,
        )
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.0.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.0.signature_alg_id()
    }
}

fn readable<'a>(certificate: &CertificateDer<'a>) -> CertificateDer<'a> {
    Upgrade::of(certificate).map_or_else(|| certificate.clone(), |upgrade| upgrade.certificate)
}

/// The methods that the two verifier traits share, by which a peer proves that it has its key.
macro_rules! proof_of_key {
    ($($name:ident),*) => {
        $(fn $name(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            crypto::$name(message, &readable(certificate), signature, &self.algorithms)
        })*

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(certificate, intermediates, now, KeyUsage::server_auth())?;
        Ok(ServerCertVerified::assertion())
    }

    proof_of_key!(verify_tls12_signature, verify_tls13_signature);
}

impl ClientCertVerifier for Trust {
    fn client_auth_mandatory(&self) -> bool {
        !self.is_optional
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.subjects
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(certificate, intermediates, now, KeyUsage::client_auth())?;
        Ok(ClientCertVerified::assertion())
    }

    proof_of_key!(verify_tls12_signature, verify_tls13_signature);
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, SigningKey};

    use super::*;
    use crate::config::Config;

    type Authority = CertifiedIssuer<'static, KeyPair>;

    /// All of these have the same name.
    fn authority() -> Authority {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    }

    fn version_1(authority: &Authority) -> Vec<u8> {
        let modern =
            CertificateParams::default().signed_by(&KeyPair::generate().unwrap(), authority);
        let mut parts = split(modern.unwrap().der()).unwrap();
        parts[0] = join(&split(&parts[0]).unwrap()[1..7]);
        let signature = authority.key().sign(&parts[0]).unwrap();
        parts[2] = yasna::construct_der(|writer| {
            writer.write_bitvec_bytes(&signature, signature.len() * 8)
        });
        join(&parts)
    }

    fn accepts(authority: &Authority, certificate: &[u8], year: u64) -> bool {
        let provider = super::super::certificates::provider(&Config::default()).unwrap();
        let trust =
            Trust::new(vec![authority.der().clone()], provider.signature_verification_algorithms);
        let now = UnixTime::since_unix_epoch(Duration::from_secs((year - 1970) * 365 * 86400));
        trust.unwrap().verify_client_cert(&certificate.into(), &[], now).is_ok()
    }

    #[test]
    fn odd_certificates_need_the_right_authority_and_date() {
        let (ours, other) = (authority(), authority());
        for certificate in [version_1(&ours), ours.der().to_vec()] {
            assert!(accepts(&ours, &certificate, 2030));
            assert!(!accepts(&other, &certificate, 2030));
            assert!(!accepts(&ours, &certificate, 1971) && !accepts(&ours, &certificate, 5000));
            for at in 0..certificate.len() {
                let mut changed = certificate.clone();
                changed[at] ^= 1;
                assert!(!accepts(&ours, &changed, 2030), "byte {at}");
            }
        }
    }
}
