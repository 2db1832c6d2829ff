//! The main key, and the small values that it seals and signs.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use hmac::{Hmac, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;

/// A sealed value is this byte, a 24-byte nonce, and the XChaCha20-Poly1305 ciphertext.
const FORMAT: u8 = 1;
const MIN_KEY_BYTES: usize = 32;

#[derive(Clone)]
pub struct Keys {
    cipher: XChaCha20Poly1305,
    signer: Hmac<Sha256>,
}

impl Keys {
    /// Writes a new key, whole or not at all, and never over another.
    pub fn create(path: &Path) -> anyhow::Result<()> {
        let path = std::path::absolute(path)?;
        let directory = path.parent().context("it has no directory")?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        writeln!(file, "{}", hex::encode(rand::random::<[u8; 32]>()))?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&path)?;
        Ok(File::open(directory)?.sync_all()?)
    }

    /// The key is the file's bytes, without surrounding white space or a byte order mark.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = fs::read(path)?;
        let material = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if material.len() < MIN_KEY_BYTES {
            bail!("a key has at least {MIN_KEY_BYTES} characters. Make one with `openssl rand -hex 32`.");
        }
        let main = Hmac::<Sha256>::new_from_slice(material)?;
        let derive = |purpose: &str| main.clone().chain_update(purpose).finalize().into_bytes();
        Ok(Self {
            cipher: XChaCha20Poly1305::new(&derive("terrace seal 1")),
            signer: Hmac::new_from_slice(&derive("terrace sign 1"))?,
        })
    }

    pub fn seal(&self, plain: &[u8]) -> anyhow::Result<Vec<u8>> {
        let nonce: [u8; 24] = rand::random();
        let sealed = self.cipher.encrypt(&XNonce::from(nonce), plain).map_err(|_| anyhow!("cannot seal a value"))?;
        Ok([&[FORMAT][..], &nonce, &sealed].concat())
    }

    pub fn open(&self, sealed: &[u8]) -> anyhow::Result<Vec<u8>> {
        let Some((nonce, sealed)) = sealed.strip_prefix(&[FORMAT]).and_then(<[u8]>::split_first_chunk::<24>) else {
            bail!("a sealed value has an unknown format");
        };
        self.cipher.decrypt(&XNonce::from(*nonce), sealed).map_err(|_| anyhow!("a sealed value does not open"))
    }

    pub fn seal_json(&self, value: &impl Serialize) -> anyhow::Result<Vec<u8>> {
        self.seal(&serde_json::to_vec(value)?)
    }

    pub fn open_json<T: DeserializeOwned>(&self, sealed: &[u8]) -> anyhow::Result<T> {
        // The parser's own message could quote the value.
        serde_json::from_slice(&self.open(sealed)?).map_err(|_| anyhow!("a sealed value has an unexpected shape"))
    }

    pub fn sign(&self, text: &str) -> String {
        hex::encode(self.signer.clone().chain_update(text).finalize().into_bytes())
    }

    pub fn verify(&self, text: &str, signature: &str) -> bool {
        hex::decode(signature).is_ok_and(|bytes| self.signer.clone().chain_update(text).verify_slice(&bytes).is_ok())
    }
}
