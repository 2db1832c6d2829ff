//! Backup format 1, the same for both databases. It is a tar file of:
//! `manifest.json`; `rows/TABLE`, repeated, each some lines of JSON; `objects/ID`, encrypted as they are stored;
//! and `end`, the SHA-256 of the name, size and content of every entry before it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, bail};
use chrono::{DateTime, Utc};
use sea_orm::Value;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const FORMAT: u32 = 1;
const MANIFEST: &str = "manifest.json";
const END: &str = "end";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub taken_at: DateTime<Utc>,
    /// The schema that the rows have.
    pub migrations: Vec<String>,
    /// Opens with the key that the backup needs, in hex.
    pub sealed_probe: String,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Totals {
    pub rows: u64,
    pub objects: u64,
}

/// A null column is left out.
pub type Record = BTreeMap<String, Cell>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cell {
    Text(String),
    Flag(bool),
    Number(i64),
    Time(DateTime<Utc>),
    Json(serde_json::Value),
    Hex(String),
}

impl Cell {
    pub fn of(value: Value) -> anyhow::Result<Option<Self>> {
        Ok(match value {
            Value::String(text) => text.map(Self::Text),
            Value::Bool(flag) => flag.map(Self::Flag),
            Value::Int(number) => number.map(i64::from).map(Self::Number),
            Value::BigInt(number) => number.map(Self::Number),
            Value::ChronoDateTimeUtc(time) => time.map(Self::Time),
            Value::Json(json) => json.map(|json| Self::Json(*json)),
            Value::Bytes(bytes) => bytes.map(hex::encode).map(Self::Hex),
            _ => bail!("a column has a type that backups do not know"),
        })
    }

    pub fn value(self) -> anyhow::Result<Value> {
        Ok(match self {
            Self::Text(text) => text.into(),
            Self::Flag(flag) => flag.into(),
            Self::Number(number) => number.into(),
            Self::Time(time) => time.into(),
            Self::Json(json) => json.into(),
            Self::Hex(bytes) => hex::decode(bytes)?.into(),
        })
    }
}

struct Hashing<'a, R>(R, &'a mut Sha256);

impl<'a, R: Read> Hashing<'a, R> {
    fn entry(name: &str, size: u64, content: R, hash: &'a mut Sha256) -> Self {
        hash.update(format!("{name} {size}\n"));
        Self(content, hash)
    }
}

impl<R: Read> Read for Hashing<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.update(&buffer[..count]))
    }
}

pub struct Writer<W: Write> {
    tar: tar::Builder<W>,
    hash: Sha256,
}

impl<W: Write> Writer<W> {
    pub fn begin(file: W, manifest: &Manifest) -> anyhow::Result<Self> {
        let mut writer = Self { tar: tar::Builder::new(file), hash: Sha256::new() };
        writer.add_bytes(MANIFEST, &serde_json::to_vec(manifest)?)?;
        Ok(writer)
    }

    pub fn add(&mut self, name: &str, size: u64, content: impl Read) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        self.tar.append_data(&mut header, name, Hashing::entry(name, size, content, &mut self.hash))
    }

    pub fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add(name, bytes.len() as u64, bytes)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.add_bytes(END, hex::encode(self.hash.clone().finalize()).as_bytes())?;
        self.tar.into_inner()?.flush()
    }
}

/// Reads the whole file, and returns its manifest if nothing is missing or changed.
pub fn verify(path: &Path) -> anyhow::Result<Manifest> {
    let file = File::open(path).with_context(|| format!("Cannot open {}", path.display()))?;
    let mut archive = tar::Archive::new(BufReader::new(file));
    let (mut entries, mut hash) = (archive.entries()?, Sha256::new());
    let first = entries.next().and_then(Result::ok).filter(|entry| *entry.path_bytes() == *MANIFEST.as_bytes());
    let manifest =
        first.and_then(|entry| serde_json::from_reader(Hashing::entry(MANIFEST, entry.size(), entry, &mut hash)).ok());
    let manifest: Manifest = manifest.with_context(|| format!("{} is not a Terrace backup.", path.display()))?;
    if manifest.format != FORMAT {
        bail!("A newer Terrace wrote this backup (it has format {}). Upgrade Terrace.", manifest.format);
    }
    for mut entry in entries.map_while(Result::ok) {
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if name == END {
            if io::read_to_string(entry).is_ok_and(|digest| digest == hex::encode(hash.finalize())) {
                return Ok(manifest);
            }
            break;
        }
        io::copy(&mut Hashing::entry(&name, entry.size(), &mut entry, &mut hash), &mut io::sink())?;
    }
    bail!("The backup {} is truncated or damaged.", path.display())
}
