//! The server's certificate: the operator's own, or one that it makes for itself.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use chrono::{Datelike, Utc};
use clap::Args;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// macOS refuses a certificate that lasts for more than 825 days.
const LIFETIME_DAYS: u32 = 820;
const RENEW_AFTER_DAYS: u32 = 700;

#[derive(Args)]
#[command(next_help_heading = "TLS")]
pub struct TlsFlags {
    /// The certificate with its chain, in PEM
    #[arg(long, env = "TERRACE_TLS_CERT", requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, env = "TERRACE_TLS_KEY", requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Makes a certificate, and writes DIR/tls/ca.pem for clients to trust
    #[arg(long, env = "TERRACE_TLS_SELF_SIGNED", value_parser = clap::builder::BoolishValueParser::new())]
    tls_self_signed: bool,
}

pub struct Tls {
    pub config: ServerConfig,
    pub key_file: PathBuf,
    /// The file that clients must trust, if the certificate is the server's own.
    pub authority: Option<PathBuf>,
}

impl TlsFlags {
    pub fn load(self, data_dir: &Path, names: &[String]) -> anyhow::Result<Option<Tls>> {
        let (own, given) = (data_dir.join("tls"), self.tls_cert.zip(self.tls_key));
        ensure!(!(self.tls_self_signed && given.is_some()), "Pass --tls-self-signed or --tls-cert, not both.");
        let (certificate, key_file) = match given {
            Some(files) => files,
            None if self.tls_self_signed => {
                issue_if_needed(&own, names)
                    .with_context(|| format!("Cannot make a certificate in {}", own.display()))?;
                (own.join("cert.pem"), own.join("key.pem"))
            }
            None => return Ok(None),
        };
        let authority = self.tls_self_signed.then(|| own.join("ca.pem"));
        Ok(Some(Tls { config: configure(&certificate, &key_file)?, key_file, authority }))
    }
}

fn configure(certificate: &Path, key: &Path) -> anyhow::Result<ServerConfig> {
    let read = |path: &Path| fs::read_to_string(path).map(|text| text.trim_start_matches('\u{feff}').to_owned());
    let (about_certificate, about_key) =
        (format!("--tls-cert {}", certificate.display()), format!("--tls-key {}", key.display()));
    let chain = read(certificate).with_context(|| format!("Cannot read {about_certificate} as PEM"))?;
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<_, _>>().unwrap_or_default();
    ensure!(!chain.is_empty(), "{about_certificate} has no certificate in PEM form.");
    let key = read(key).with_context(|| format!("Cannot read {about_key} as PEM"))?;
    // The parser's own message could quote the key.
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
    let key =
        key.with_context(|| format!("{about_key} has no private key in PEM form, or has one with a passphrase."))?;
    let provider = CryptoProvider::get_default().context("TLS is not set up")?.clone();
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = builder.with_no_client_auth().with_single_cert(chain, key);
    config.with_context(|| format!("{about_key} does not go with {about_certificate}"))
}

/// The authority's key is never written, so trusting the authority vouches for this one certificate alone.
fn issue_if_needed(directory: &Path, names: &[String]) -> anyhow::Result<()> {
    let record = directory.join("names");
    let is_fresh = record
        .metadata()
        .and_then(|file| file.modified())
        .is_ok_and(|at| at.elapsed().unwrap_or_default() < DAY * RENEW_AFTER_DAYS);
    let issued = fs::read_to_string(&record).unwrap_or_default();
    if is_fresh && names.iter().all(|name| issued.lines().any(|line| line == name)) {
        return Ok(());
    }
    if !issued.is_empty() {
        tracing::warn!(
            "The certificate is old or lacks a name, and is being replaced. Clients must trust the new ca.pem."
        );
    }
    let mut authority = parameters("Terrace authority", &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let (mut leaf, key) = (parameters("Terrace", names)?, KeyPair::generate()?);
    (leaf.extended_key_usages, leaf.use_authority_key_identifier_extension) =
        (vec![ExtendedKeyUsagePurpose::ServerAuth], true);
    let certificate = leaf.signed_by(&key, &authority)?;

    fs::create_dir_all(directory)?;
    // The record goes last, so that a start which is cut short begins again.
    let files = [
        ("names", String::new()),
        ("key.pem", key.serialize_pem()),
        ("cert.pem", certificate.pem()),
        ("ca.pem", authority.pem()),
    ];
    for (name, text) in files.into_iter().chain([("names", names.join("\n"))]) {
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all())?;
        file.persist(directory.join(name))?;
    }
    Ok(())
}

fn parameters(title: &str, names: &[String]) -> anyhow::Result<CertificateParams> {
    let midnight = |at: chrono::DateTime<Utc>| rcgen::date_time_ymd(at.year(), at.month() as u8, at.day() as u8);
    let mut parameters = CertificateParams::new(names)?;
    parameters.distinguished_name.push(DnType::CommonName, title);
    (parameters.not_before, parameters.not_after) =
        (midnight(Utc::now() - DAY), midnight(Utc::now() + DAY * LIFETIME_DAYS));
    Ok(parameters)
}
