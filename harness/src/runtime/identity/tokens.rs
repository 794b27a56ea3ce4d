//! ES256 tokens, and the key set that verifies them.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use super::cannot_mint;
use crate::model::{Fault, Token, TokenState};

/// Far beyond the 60 seconds of clock skew that Envoy forgives.
const MARGIN: Duration = Duration::days(30);

/// The key of every issuer, and a forger's.
pub(crate) struct Tokens {
    issuer: EcdsaKeyPair,
    forger: EcdsaKeyPair,
}

impl Tokens {
    pub(super) fn mint() -> Result<Self, Fault> {
        let random = SystemRandom::new();
        let key = || {
            let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ES256, &random).map_err(cannot_mint)?;
            EcdsaKeyPair::from_pkcs8(&ES256, pkcs8.as_ref(), &random).map_err(cannot_mint)
        };
        Ok(Self { issuer: key()?, forger: key()? })
    }

    pub fn jwks(&self) -> String {
        // An uncompressed point is one tag byte and then the two coordinates.
        let (x, y) = self.issuer.public_key().as_ref()[1..].split_at(32);
        let (x, y) = (BASE64.encode(x), BASE64.encode(y));
        json!({"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "x": x, "y": y}]}).to_string()
    }

    pub fn sign(&self, token: &Token) -> Result<String, Fault> {
        let (key, left) = match token.state {
            TokenState::Valid => (&self.issuer, MARGIN),
            TokenState::Expired => (&self.issuer, -MARGIN),
            TokenState::Forged => (&self.forger, MARGIN),
        };
        let mut claims = token.claims.clone();
        claims.insert("exp".into(), (OffsetDateTime::now_utc() + left).unix_timestamp().into());
        let header = BASE64.encode(r#"{"alg":"ES256","typ":"JWT"}"#);
        let signed = format!("{header}.{}", BASE64.encode(Value::Object(claims).to_string()));
        let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).map_err(cannot_mint)?;
        Ok(format!("{signed}.{}", BASE64.encode(signature)))
    }
}
