//! Two certificate authorities and the certificates that they sign.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, SanType,
};
use time::{Duration, OffsetDateTime};

use super::cannot_mint;
use crate::model::{CertState, ClientCert, Fault};

/// Generous, because a container engine's virtual machine can have a clock of its own.
const LIFETIME: Duration = Duration::days(30);

type Authority = CertifiedIssuer<'static, KeyPair>;

/// The mesh's authority, and one outside it that signs public servers and untrusted callers.
pub(crate) struct Certificates {
    mesh: Authority,
    outside: Authority,
    /// Shared by all leaves: Envoy tells peers apart by their certificates, never by their keys.
    key: KeyPair,
    public_server: Arc<Leaf>,
    issued: Mutex<HashMap<ClientCert, Arc<Leaf>>>,
}

/// A signed certificate.
pub(crate) struct Leaf {
    pub pem: String,
    pub der: Vec<u8>,
}

impl Certificates {
    pub(super) fn mint() -> Result<Self, Fault> {
        let outside = authority("meshverdict outside CA")?;
        let key = new_key()?;
        let name = SanType::DnsName("stand-in.test".try_into().map_err(cannot_mint)?);
        Ok(Self {
            mesh: authority("meshverdict mesh CA")?,
            public_server: sign(name, Duration::ZERO, &key, &outside)?,
            outside,
            key,
            issued: Mutex::default(),
        })
    }

    pub fn mesh_root(&self) -> String {
        self.mesh.pem()
    }

    pub fn outside_root(&self) -> String {
        self.outside.pem()
    }

    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    pub fn key_der(&self) -> Vec<u8> {
        self.key.serialize_der()
    }

    /// What stand-in applications and gateways with a certificate of their own present.
    pub fn public_server(&self) -> &Leaf {
        &self.public_server
    }

    /// A SPIFFE certificate as Istio issues them: one URI and an empty subject.
    pub fn leaf(&self, client_cert: &ClientCert) -> Result<Arc<Leaf>, Fault> {
        let mut issued = self.issued.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(leaf) = issued.get(client_cert) {
            return Ok(leaf.clone());
        }
        let uri = format!("spiffe://{}", client_cert.identity).try_into().map_err(cannot_mint)?;
        let (age, issuer) = match client_cert.state {
            CertState::Expired => (LIFETIME * 2, &self.mesh),
            CertState::Untrusted => (Duration::ZERO, &self.outside),
            CertState::Valid | CertState::None => (Duration::ZERO, &self.mesh),
        };
        let leaf = sign(SanType::URI(uri), age, &self.key, issuer)?;
        issued.insert(client_cert.clone(), leaf.clone());
        Ok(leaf)
    }
}

/// P-256 is the curve that every Envoy takes, and the fastest.
fn new_key() -> Result<KeyPair, Fault> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(cannot_mint)
}

fn params(age: Duration) -> CertificateParams {
    let issued = OffsetDateTime::now_utc() - age;
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.not_before = issued - LIFETIME;
    params.not_after = issued + LIFETIME;
    params
}

fn authority(name: &str) -> Result<Authority, Fault> {
    let mut params = params(Duration::ZERO);
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    CertifiedIssuer::self_signed(params, new_key()?).map_err(cannot_mint)
}

fn sign(name: SanType, age: Duration, key: &KeyPair, by: &Authority) -> Result<Arc<Leaf>, Fault> {
    let mut params = params(age);
    params.serial_number = Some(fastrand::u64(1..).into());
    params.subject_alt_names = vec![name];
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    let certificate = params.signed_by(key, by).map_err(cannot_mint)?;
    Ok(Arc::new(Leaf { pem: certificate.pem(), der: certificate.der().to_vec() }))
}
