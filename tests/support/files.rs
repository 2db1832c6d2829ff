//! Configurations.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

#[derive(Clone, Default)]
pub struct Files(BTreeMap<PathBuf, Vec<u8>>);

pub fn tests_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("tests")
}

pub fn workload(name: &str) -> Files {
    let root = tests_directory().join("workloads").join(name);
    let files =
        walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    Files(
        files
            .map(|file| (file.path().strip_prefix(&root).unwrap().to_owned(), std::fs::read(file.path()).unwrap()))
            .collect(),
    )
}

pub fn config(main: &str) -> Files {
    Files::default().with("main.tf", main)
}

/// One resource whose provisioner runs the script.
pub fn provisioning(script: &str) -> Files {
    let main = r#"resource "terraform_data" "step" {
      provisioner "local-exec" { command = "bash ./step.sh" }
    }"#;
    config(main).with("step.sh", script)
}

impl Files {
    pub fn with(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.0.insert(path.into(), content.as_ref().to_vec());
        self
    }

    pub fn under(self, directory: &str) -> Self {
        Self(self.0.into_iter().map(|(path, content)| (Path::new(directory).join(path), content)).collect())
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8(self.0[Path::new(path)].clone()).unwrap()
    }

    pub fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_slice(&self.0[Path::new(path)]).unwrap()
    }

    pub fn write_to(&self, directory: &Path) {
        for (path, content) in &self.0 {
            std::fs::create_dir_all(directory.join(path).parent().unwrap()).unwrap();
            std::fs::write(directory.join(path), content).unwrap();
        }
    }

    pub fn archive(&self) -> Vec<u8> {
        self.archive_with_links(&[])
    }

    /// Names are written as they are, even those that a careful tar would refuse.
    pub fn archive_with_links(&self, links: &[(&str, &str)]) -> Vec<u8> {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (link, target) in links {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_size(0);
            tar.append_link(&mut header, link, target).unwrap();
        }
        for (path, content) in &self.0 {
            let (mut header, name) = (tar::Header::new_gnu(), path.as_os_str().as_encoded_bytes());
            header.as_old_mut().name[..name.len()].copy_from_slice(name);
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            header.set_cksum();
            tar.append(&header, content.as_slice()).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap()
    }
}
