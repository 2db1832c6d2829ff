//! Seeded: a tree comes back as it was packed, damage is noticed, and no archive writes outside its directory.

use std::collections::BTreeMap;
use std::io::{Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cap_std::fs::Dir;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tar::EntryType;
use terrace_model::limits::Limits;

use crate::archive::{Packer, Symlinks, unpack};

const LIMITS: Limits = Limits {
    archive: 1 << 20,
    unpacked: 1 << 20,
    files: 1 << 20,
    state: 0,
    plan: 0,
    log: 0,
    variable: 0,
    request: 0,
    webhook: 0,
    policies: 0,
    module: 0,
    policy_memory: 0,
    policy_time: Duration::ZERO,
    task_time: Duration::ZERO,
    plan_time: Duration::ZERO,
    apply_time: Duration::ZERO,
};

fn contents(root: &Path) -> BTreeMap<PathBuf, String> {
    let describe = |entry: walkdir::DirEntry| {
        let (path, is_executable) = (entry.path(), entry.metadata().unwrap().permissions().mode() & 0o100 != 0);
        let bytes = entry.file_type().is_file().then(|| std::fs::read(path).unwrap());
        (path.strip_prefix(root).unwrap().to_owned(), format!("{is_executable} {:?} {bytes:?}", path.read_link().ok()))
    };
    walkdir::WalkDir::new(root).min_depth(1).into_iter().map(Result::unwrap).map(describe).collect()
}

fn unpack_into(root: &Path, archive: &[u8], symlinks: Symlinks) -> anyhow::Result<()> {
    let mut file = tempfile::tempfile()?;
    file.write_all(archive)?;
    file.rewind()?;
    unpack(file, &Dir::open_ambient_dir(root, cap_std::ambient_authority())?, LIMITS, symlinks)
}

fn path_of(random: &mut StdRng, names: &[&str]) -> String {
    Vec::from_iter((0..random.random_range(1..4)).map(|_| *names.choose(random).unwrap())).join("/")
}

#[test]
fn a_tree_comes_back_whole_or_its_damage_is_named() {
    let (mut random, long) = (StdRng::seed_from_u64(1), "x".repeat(120));
    let names = ["a", "main.tf", ".hidden", "with space", "é😀", "-rf", "back\\slash", "new\nline", &long];
    for _ in 0..30 {
        let [source, whole, damaged] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        for n in 0..random.random_range(1..8) {
            let directory = source.path().join(path_of(&mut random, &names));
            std::fs::create_dir_all(&directory).unwrap();
            let path = directory.join(format!("{n}{}", names.choose(&mut random).unwrap()));
            if random.random_bool(0.3) {
                std::os::unix::fs::symlink(format!("../{}", path_of(&mut random, &names)), path).unwrap();
            } else {
                std::fs::write(&path, Vec::from_iter((0..random.random_range(0..1100)).map(|_| random.random::<u8>())))
                    .unwrap();
                std::fs::set_permissions(path, PermissionsExt::from_mode(*[0o600, 0o755].choose(&mut random).unwrap()))
                    .unwrap();
            }
        }
        let (mut packer, mut archive) = (Packer::new(whole.path(), LIMITS).unwrap(), Vec::new());
        packer.tree(source.path(), |_| true).unwrap();
        let mut file = packer.finish().unwrap();
        file.rewind().and_then(|()| file.read_to_end(&mut archive)).unwrap();
        unpack_into(whole.path(), &archive, Symlinks::MustStayInside).unwrap();
        assert_eq!(contents(whole.path()), contents(source.path()));

        let at = random.random_range(0..archive.len());
        if random.random() {
            archive.truncate(at)
        } else {
            archive[at] ^= 0x10
        }
        match unpack_into(damaged.path(), &archive, Symlinks::MustStayInside) {
            Ok(()) => assert_eq!(contents(damaged.path()), contents(source.path())),
            Err(error) => assert!(error.to_string().contains("configuration"), "{error}"),
        }
    }
}

#[test]
fn no_mix_of_links_and_paths_writes_outside() {
    let (mut random, mut unpacked) = (StdRng::seed_from_u64(2), 0);
    for _ in 0..200 {
        // Deep enough that even an escape would stay in the test's own directory.
        let top = tempfile::tempdir().unwrap();
        let above = top.path().join("u/".repeat(20));
        let (root, absolute) = (above.join("root"), above.join("a"));
        std::fs::create_dir_all(&root).unwrap();
        std::fs::write(&absolute, "outside").unwrap();
        let outside = || {
            BTreeMap::from_iter(
                contents(top.path()).into_iter().filter(|(path, _)| !top.path().join(path).starts_with(&root)),
            )
        };
        let (before, gzip) = (outside(), flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none()));
        let mut tar = tar::Builder::new(gzip);
        for _ in 0..random.random_range(1..5) {
            let kinds =
                [EntryType::Symlink, EntryType::Symlink, EntryType::Regular, EntryType::Link, EntryType::Directory];
            let (path, mut header) =
                (path_of(&mut random, &["a", "a", "a", "b", "b", ".", ".."]), tar::Header::new_gnu());
            let target = if random.random_ratio(1, 6) {
                absolute.display().to_string()
            } else {
                path_of(&mut random, &["..", "..", "a", "."])
            };
            // The builder's own setters refuse such paths.
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(*kinds.choose(&mut random).unwrap());
            header.set_size(0);
            header.set_cksum();
            tar.append(&header, std::io::empty()).unwrap();
        }
        let symlinks = *[Symlinks::MustStayInside, Symlinks::MayPointAnywhere].choose(&mut random).unwrap();
        unpacked += usize::from(unpack_into(&root, &tar.into_inner().unwrap().finish().unwrap(), symlinks).is_ok());
        assert_eq!(outside(), before);
        assert_eq!(std::os::unix::fs::MetadataExt::nlink(&absolute.metadata().unwrap()), 1);
    }
    assert!((10..190).contains(&unpacked), "{unpacked}");
}
