//! Large values: archives, plans, states and finished logs. Each is an encrypted object, found through a row.

mod catalog;
mod format;
mod store;

use std::io::Read;
use std::ops::Range;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
pub use catalog::*;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use object_store::buffered::BufWriter;
use object_store::{GetOptions, GetRange, ObjectStore, ObjectStoreExt};
use sha2::{Digest, Sha256};
pub use store::Store;
use terrace_model::id::ObjectId;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::io::{StreamReader, SyncIoBridge};

use self::format::{CHUNK, Cipher, MAGIC};
use super::keys::Keys;
use crate::{Error, Result};

/// A stored object. Nothing refers to it until it is [`attach`]ed.
#[derive(Debug, Clone)]
pub struct Blob {
    pub object: ObjectId,
    sealed_key: Vec<u8>,
    pub size: u64,
    pub sha256: String,
}

pub struct Download {
    pub size: u64,
    pub bytes: BoxStream<'static, std::io::Result<Bytes>>,
}

pub struct Blobs {
    store: Arc<dyn ObjectStore>,
    part_bytes: usize,
    marker: Option<ObjectId>,
    keys: Keys,
}

fn location(object: ObjectId) -> object_store::path::Path {
    let name = object.to_string();
    format!("{}/{name}", name[name.len() - 1..].to_lowercase()).into()
}

impl Blobs {
    pub fn new(store: Store, keys: Keys) -> Self {
        Self { store: store.objects, part_bytes: store.part_bytes, marker: None, keys }
    }

    /// Writes an object that says nothing but that it is there.
    pub async fn mark(&self, object: ObjectId) -> Result<()> {
        self.store.put(&location(object), MAGIC.into()).await?;
        Ok(())
    }

    pub async fn has(&self, object: ObjectId) -> Result<bool> {
        match self.store.head(&location(object)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            found => Ok(found.map(|_| true)?),
        }
    }

    /// From now on, the store counts as there only while it has this object.
    pub fn recognised_by(self, marker: ObjectId) -> Self {
        Self { marker: Some(marker), ..self }
    }

    pub async fn answers(&self) -> bool {
        let Some(marker) = self.marker else { return false };
        self.has(marker).await.unwrap_or(false)
    }

    /// Returns once the object is durable.
    pub async fn store(&self, bytes: impl Stream<Item = Result<Bytes>>) -> Result<Blob> {
        let (object, key) = (ObjectId::generate(), rand::random());
        let mut writer = self.writer(object);
        match encrypt(bytes, Cipher::new(key), &mut writer).await {
            Ok((size, sha256)) => {
                writer.shutdown().await?;
                Ok(Blob { object, sealed_key: self.keys.seal(&key)?, size, sha256 })
            }
            Err(error) => {
                writer.abort().await.unwrap_or_else(|cause| tracing::warn!("cannot remove a partial object: {cause}"));
                Err(error)
            }
        }
    }

    pub async fn store_bytes(&self, bytes: Vec<u8>) -> Result<Blob> {
        self.store(futures_util::stream::iter([Ok(bytes.into())])).await
    }

    fn writer(&self, object: ObjectId) -> BufWriter {
        BufWriter::with_capacity(self.store.clone(), location(object), self.part_bytes).with_max_concurrency(1)
    }

    /// The object as it is stored, for a backup.
    pub async fn export(&self, object: ObjectId) -> Result<Download> {
        let stored = self.store.get(&location(object)).await?;
        Ok(Download { size: stored.meta.size, bytes: stored.into_stream().map_err(std::io::Error::other).boxed() })
    }

    pub async fn import(&self, object: ObjectId, mut stored: impl Read) -> Result<()> {
        let mut writer = SyncIoBridge::new(self.writer(object));
        Ok(tokio::task::block_in_place(|| std::io::copy(&mut stored, &mut writer).and_then(|_| writer.shutdown()))?)
    }

    /// Deletes the blob if the work that would have attached it was refused.
    /// After an internal error it stays, since the commit may have gone through.
    pub async fn unless_refused<T>(&self, blob: &Blob, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(|error| !matches!(error, Error::Internal(_))) {
            self.delete(blob.object).await?;
        }
        outcome
    }

    /// Also deletes it if the work says that it was not needed, as after a repeated upload.
    pub async fn unless_unused(&self, blob: &Blob, is_used: Result<bool>) -> Result<()> {
        if self.unless_refused(blob, is_used).await? { Ok(()) } else { self.delete(blob.object).await }
    }

    pub async fn delete(&self, object: ObjectId) -> Result<()> {
        match self.store.delete(&location(object)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn download(&self, blob: &Blob) -> Result<Download> {
        self.download_from(blob, 0).await
    }

    pub async fn download_from(&self, blob: &Blob, offset: u64) -> Result<Download> {
        let (size, offset) = (blob.size, offset.min(blob.size));
        let key = self.keys.open(&blob.sealed_key)?.try_into().map_err(|_| anyhow::anyhow!("a data key is damaged"))?;
        let (cipher, first) = (Cipher::new(key), offset / CHUNK);
        let options = GetOptions { range: Some(GetRange::Offset(format::start_of(first))), ..Default::default() };
        let object = self.store.get_opts(&location(blob.object), options).await?;
        let mut sealed = StreamReader::new(object.into_stream().map_err(std::io::Error::other));
        let bytes = async_stream::try_stream! {
            for index in first..=size / CHUNK {
                let mut chunk = vec![0; format::sealed_length(index, size)];
                sealed.read_exact(&mut chunk).await?;
                let plain = Bytes::from(cipher.open(index, chunk)?);
                yield plain.slice(offset.saturating_sub(index * CHUNK) as usize..);
            }
        };
        Ok(Download { size: size - offset, bytes: bytes.boxed() })
    }

    /// A part of a blob that is JSON.
    pub async fn json<T: serde::de::DeserializeOwned + Send + 'static>(
        &self,
        blob: &Blob,
        part: Range<u64>,
    ) -> Result<T> {
        let (reader, mut json) = (StreamReader::new(self.download_from(blob, part.start).await?.bytes), Vec::new());
        reader.take(part.end.saturating_sub(part.start)).read_to_end(&mut json).await?;
        Ok(tokio::task::spawn_blocking(move || serde_json::from_slice(&json)).await??)
    }

    /// Runs a parser over the blob on a blocking thread, without holding the whole of it.
    pub async fn parse<T: Send + 'static>(
        &self,
        blob: &Blob,
        parser: impl FnOnce(&mut dyn Read) -> T + Send + 'static,
    ) -> Result<T> {
        // A parser could take a store that fails halfway for a blob that is malformed.
        let failure = Arc::new(OnceLock::new());
        let noted = failure.clone();
        let bytes = self.download(blob).await?.bytes.inspect_err(move |cause| drop(noted.set(cause.to_string())));
        let mut reader = SyncIoBridge::new(StreamReader::new(bytes));
        let parsed = tokio::task::spawn_blocking(move || parser(&mut reader)).await?;
        failure.get().map_or(Ok(parsed), |cause| Err(anyhow::anyhow!("cannot read a blob: {cause}").into()))
    }
}

async fn encrypt(
    bytes: impl Stream<Item = Result<Bytes>>,
    cipher: Cipher,
    writer: &mut BufWriter,
) -> Result<(u64, String)> {
    let (mut bytes, mut hash) = (pin!(bytes), Sha256::new());
    let (mut chunk, mut index) = (Vec::new(), 0);
    writer.write_all(MAGIC).await?;
    while let Some(mut piece) = bytes.try_next().await? {
        hash.update(&piece);
        while !piece.is_empty() {
            chunk.extend_from_slice(&piece.split_to(piece.len().min(CHUNK as usize - chunk.len())));
            if chunk.len() as u64 == CHUNK {
                writer.write_all(&cipher.seal(index, std::mem::take(&mut chunk))?).await?;
                index += 1;
            }
        }
    }
    let size = index * CHUNK + chunk.len() as u64;
    writer.write_all(&cipher.seal(index, chunk)?).await?;
    Ok((size, hex::encode(hash.finalize())))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read(blobs: &Blobs, blob: &Blob, offset: u64) -> std::io::Result<Vec<u8>> {
        Ok(blobs.download_from(blob, offset).await.unwrap().bytes.try_collect::<Vec<_>>().await?.concat())
    }

    #[tokio::test]
    async fn a_blob_reads_back_from_any_offset_and_damage_is_noticed() {
        let directory = tempfile::tempdir().unwrap();
        Keys::create(&directory.path().join("key")).unwrap();
        let keys = Keys::read(&directory.path().join("key")).unwrap();
        let blobs = Blobs::new(Store::directory(directory.path()).unwrap(), keys);
        for size in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK] {
            let content: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
            let blob = blobs.store(futures_util::stream::iter([Ok(content.clone().into())])).await.unwrap();
            for offset in [0, 1, CHUNK, size].map(|offset| offset.min(size)) {
                assert_eq!(read(&blobs, &blob, offset).await.unwrap(), content[offset as usize..]);
            }
            let file = directory.path().join(location(blob.object).as_ref());
            let mut sealed = std::fs::read(&file).unwrap();
            *sealed.last_mut().unwrap() ^= 1;
            std::fs::write(&file, sealed).unwrap();
            assert!(read(&blobs, &blob, 0).await.is_err());
            assert!(blobs.parse(&blob, |bytes| std::io::copy(bytes, &mut std::io::sink()).ok()).await.is_err());
        }
    }
}
