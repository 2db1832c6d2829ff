//! Everything in a commit that a working directory's configuration reaches.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use git2::{Repository, Tree, TreeEntry, TreeWalkMode, TreeWalkResult};
use terrace_model::module::{self, Module};
use terrace_model::terragrunt::{self, Unit};

use super::pack::SYMLINK;

const LARGEST_FILE: usize = 4 << 20;
const MOST_LINKS: usize = 8;
const MOST_VARIABLES: usize = 200;

#[derive(Default)]
pub struct Reach {
    /// Directories and files.
    pub places: BTreeSet<String>,
    pub doubt: Option<String>,
    pub variables: BTreeSet<String>,
}

/// Parses each directory once, however many workspaces reach it.
pub struct Modules<'a> {
    repository: &'a Repository,
    root: Tree<'a>,
    parsed: HashMap<String, Module>,
    links: HashMap<String, BTreeSet<String>>,
}

impl Reach {
    pub fn in_words(&self, besides: &[String]) -> String {
        let all: Vec<_> = self.places.iter().chain(besides).map(String::as_str).collect();
        if all.len() > 5 { format!("{} and {} more", all[..4].join(", "), all.len() - 4) } else { all.join(", ") }
    }
}

impl<'a> Modules<'a> {
    pub fn new(repository: &'a Repository, root: Tree<'a>) -> Self {
        Self { repository, root, parsed: HashMap::new(), links: HashMap::new() }
    }

    pub fn reach(&mut self, start: &str) -> Reach {
        let (mut reach, mut visited, mut unvisited) = (Reach::default(), BTreeSet::new(), vec![start.to_owned()]);
        match self.unit(start) {
            Some(unit) => {
                unvisited.extend(unit.module);
                (reach.places, reach.doubt) = (unit.files, unit.doubt);
            }
            None => reach.variables = self.variables(start),
        }
        while let Some(directory) = unvisited.pop() {
            let module = self.module(&directory);
            let calls = module.calls.iter().filter_map(|call| module::join(&directory, call));
            // Through a link, a directory can contain itself.
            unvisited.extend(
                calls.filter(|call| call.len() < 1024 && visited.len() < 10_000 && visited.insert(call.clone())),
            );
            reach.places.extend(module.own_paths.iter().filter_map(|path| module::join(&directory, path)));
            reach.places.extend(module.root_paths.iter().filter_map(|path| module::join(start, path)));
            reach.places.insert(directory);
            reach.doubt = reach.doubt.or_else(|| module.doubt.clone());
        }
        let mut linked = BTreeSet::new();
        for place in reach.places.iter().filter(|place| !place.is_empty()) {
            linked.extend(self.links_in(place).iter().cloned());
        }
        reach.places.extend(linked);
        reach
    }

    /// `None` unless the directory is Terragrunt's.
    pub fn unit(&self, directory: &str) -> Option<Unit> {
        let open = |path: &str| {
            let entry = self.root.get_path(path.as_ref()).ok()?;
            let blob = self
                .repository
                .find_blob(follow(self.repository, &self.root, path.to_owned(), entry, &mut BTreeSet::new())?.id())
                .ok()?;
            Some(String::from_utf8_lossy(blob.content().get(..LARGEST_FILE).unwrap_or(blob.content())).into_owned())
        };
        open(&module::join(directory, terragrunt::FILE)?).map(|_| terragrunt::describe(directory, &open))
    }

    /// What a file, or anything beneath a directory, links to.
    fn links_in(&mut self, place: &str) -> &BTreeSet<String> {
        let (repository, root) = (self.repository, &self.root);
        self.links.entry(place.to_owned()).or_insert_with(|| {
            let (mut linked, Ok(entry)) = (BTreeSet::new(), root.get_path(place.as_ref())) else {
                return BTreeSet::new();
            };
            if let Ok(tree) = repository.find_tree(entry.id()) {
                let visit = |above: &str, entry: &TreeEntry| {
                    let path = format!("{place}/{above}{}", String::from_utf8_lossy(entry.name_bytes()));
                    follow(repository, root, path, entry.to_owned(), &mut linked);
                    TreeWalkResult::Ok
                };
                tree.walk(TreeWalkMode::PreOrder, visit).ok();
            }
            follow(repository, root, place.to_owned(), entry, &mut linked);
            linked
        })
    }

    pub fn variables(&mut self, directory: &str) -> BTreeSet<String> {
        let needed = self.module(directory).needed_variables();
        needed.iter().map(|name| terrace_model::names::plain(name)).take(MOST_VARIABLES).collect()
    }

    pub fn module(&mut self, directory: &str) -> &Module {
        let (repository, root) = (self.repository, &self.root);
        self.parsed.entry(directory.to_owned()).or_insert_with(|| {
            let mut module = Module::default();
            if let Err(cause) = read(repository, root, directory, &mut module) {
                module.doubt = Some(cause.to_string());
            }
            module
        })
    }
}

fn read(repository: &Repository, root: &Tree, directory: &str, module: &mut Module) -> anyhow::Result<()> {
    for above in Path::new(directory).ancestors() {
        let is_link = root.get_path(above).is_ok_and(|entry| entry.filemode() == SYMLINK);
        anyhow::ensure!(!is_link, "{} is a symbolic link", above.display());
    }
    // A directory that is missing, or in a submodule, has nothing to follow.
    let below = || repository.find_tree(root.get_path(directory.as_ref())?.id());
    let Ok(tree) = (if directory.is_empty() { Ok(root.clone()) } else { below() }) else { return Ok(()) };
    for entry in &tree {
        let name = String::from_utf8_lossy(entry.name_bytes()).into_owned();
        let path = module::join(directory, &name).unwrap_or_default();
        if module::is_configuration(&name) || module::is_automatic_values(&name) {
            let entry = follow(repository, root, path.clone(), entry.to_owned(), &mut BTreeSet::new());
            let blob = entry.and_then(|entry| repository.find_blob(entry.id()).ok());
            let blob = blob
                .filter(|blob| blob.size() <= LARGEST_FILE)
                .ok_or_else(|| anyhow::anyhow!("{path} cannot be read"))?;
            module.add(&path, &String::from_utf8_lossy(blob.content()));
        }
    }
    Ok(())
}

fn follow(
    repository: &Repository,
    root: &Tree,
    mut path: String,
    mut entry: TreeEntry<'static>,
    linked: &mut BTreeSet<String>,
) -> Option<TreeEntry<'static>> {
    for _ in 0..MOST_LINKS {
        if entry.filemode() != SYMLINK {
            return Some(entry);
        }
        path = module::join(
            &format!("{path}/.."),
            str::from_utf8(repository.find_blob(entry.id()).ok()?.content()).ok()?,
        )?;
        linked.insert(path.clone());
        entry = root.get_path(path.as_ref()).ok()?;
    }
    None
}
