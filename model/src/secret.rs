//! Text that comes in freely and leaves only on purpose.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serializer};
use sha2::{Digest, Sha256};

/// Neither `Display` nor `Serialize`, so it fits no response, template or log line by accident.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[schemars(description = "")]
#[serde(transparent)]
pub struct Secret(#[schemars(with = "String")] SecretString);

impl Secret {
    /// 256 random bits behind a prefix that secret scanners can look for.
    pub fn token(prefix: &str) -> Self {
        format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())).into()
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// What is stored of a token. A fast hash is enough because tokens are random.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(self.expose()))
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

/// For `#[serde(serialize_with)]` on fields that are sealed or sent to a worker.
pub fn expose<S: Serializer>(secret: &Secret, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(secret.expose())
}
