//! Blob format 1: the magic bytes, then 64 KiB chunks in ChaCha20-Poly1305 STREAM.
//! The last chunk is always short, even if that makes it empty. Any chunk can be read alone.

use std::io::{Error, Result};

use aead_stream::{NewStream, StreamBE32, StreamPrimitive};
use chacha20poly1305::ChaCha20Poly1305;

pub const MAGIC: &[u8] = b"TRB1";
pub const CHUNK: u64 = 64 * 1024;
const TAG: u64 = 16;

pub fn start_of(index: u64) -> u64 {
    MAGIC.len() as u64 + index * (CHUNK + TAG)
}

pub fn sealed_length(index: u64, blob_size: u64) -> usize {
    ((blob_size - index * CHUNK).min(CHUNK) + TAG) as usize
}

pub struct Cipher(StreamBE32<ChaCha20Poly1305>);

impl Cipher {
    /// Each key encrypts one blob, so the nonce prefix can be fixed.
    pub fn new(key: [u8; 32]) -> Self {
        Self(StreamBE32::new(&key.into(), &Default::default()))
    }

    pub fn seal(&self, index: u64, mut chunk: Vec<u8>) -> Result<Vec<u8>> {
        let is_last = (chunk.len() as u64) < CHUNK;
        let sealed = self.0.encrypt_in_place(position(index)?, is_last, MAGIC, &mut chunk);
        sealed.map(|()| chunk).map_err(|_| Error::other("cannot encrypt a blob"))
    }

    pub fn open(&self, index: u64, mut chunk: Vec<u8>) -> Result<Vec<u8>> {
        let is_last = (chunk.len() as u64) < CHUNK + TAG;
        let opened = self.0.decrypt_in_place(position(index)?, is_last, MAGIC, &mut chunk);
        opened.map(|()| chunk).map_err(|_| Error::other("a blob is damaged"))
    }
}

fn position(index: u64) -> Result<u32> {
    index.try_into().map_err(Error::other)
}
