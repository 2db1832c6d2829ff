//! Works out a unit's paths without running Terragrunt, which could run any command.

use std::cell::Cell;

use hcl_edit::expr::{Expression, FuncCall};
use hcl_edit::structure::Body;
use hcl_edit::template::Element;
use hcl_edit::visit::{self, Visit};

use super::{FILE, Unit};
use crate::{address, module};

const MOST_FILES: usize = 100;
/// Locals can refer to each other in a circle, or double at each step.
const MOST_LOCALS: u32 = 32;
const READERS: [&str; 5] = ["file", "filebase64", "templatefile", "sops_decrypt_file", "read_tfvars_file"];

/// One file of a unit. A text that starts with a slash is a path from the top of the repository.
struct Reading<'a> {
    /// The text of a file in the repository.
    open: &'a dyn Fn(&str) -> Option<String>,
    unit: &'a mut Unit,
    path: &'a str,
    /// What relative paths start from: the unit, or the directory of a file that is read and not included.
    base: &'a str,
    body: &'a Body,
    /// Further files, each with its base.
    unread: &'a mut Vec<(String, String)>,
    followed: Cell<u32>,
}

pub fn describe(directory: &str, open: &dyn Fn(&str) -> Option<String>) -> Unit {
    let mut unit = Unit { path: directory.to_owned(), ..Unit::default() };
    let mut unread = vec![(module::join(directory, FILE).unwrap_or_default(), directory.to_owned())];
    for _ in 0..MOST_FILES {
        let Some((path, base)) = unread.pop() else { return unit };
        match open(&path).map(|text| hcl_edit::parser::parse_body(text.trim_start_matches('\u{feff}'))) {
            Some(Ok(body)) => Reading {
                open,
                unit: &mut unit,
                path: &path,
                base: &base,
                body: &body,
                unread: &mut unread,
                followed: Cell::new(0),
            }
            .all(),
            Some(Err(_)) => unit.doubt = Some(format!("{path} cannot be parsed")),
            None => {}
        }
    }
    Unit { doubt: Some(format!("it reads more than {MOST_FILES} files")), ..unit }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

impl Reading<'_> {
    fn all(mut self) {
        let body = self.body;
        let values =
            |kind, key| body.get_blocks(kind).filter_map(move |block| Some(&block.body.get_attribute(key)?.value));
        for included in values("include", "path") {
            if let Some(path) = self.needed(included) {
                self.unit.files.insert(path.clone());
                self.unread.push((path, self.base.to_owned()));
            }
        }
        let reads = Vec::from_iter(values("dependency", "config_path").filter_map(|path| self.needed(path)));
        let listed = values("dependencies", "paths")
            .flat_map(|all| all.as_array().map_or(vec![all], |all| all.iter().collect()));
        let follows = Vec::from_iter(listed.filter_map(|path| self.needed(path)));
        let directory = |path: String| if path.ends_with(".hcl") { parent(&path).to_owned() } else { path };
        self.unit.reads.extend(reads.into_iter().map(directory));
        self.unit.follows.extend(follows.into_iter().map(directory).chain(self.unit.reads.clone()));
        for source in values("terraform", "source") {
            let text = self.text(source).unwrap_or_else(|| source.to_string());
            // The unit's own file comes first, and outweighs what it includes.
            if !["::", "://", "?ref=", "git@", "github.com/"].iter().any(|sign| text.contains(sign))
                && self.unit.module.is_none()
            {
                self.unit.module = self.needed(source);
            }
        }
        self.visit_body(body);
    }

    fn needed(&mut self, expression: &Expression) -> Option<String> {
        let found = self.place(expression);
        if found.is_none() {
            self.unit.doubt = Some(format!("a path in {} is computed", self.path));
        }
        found
    }

    fn place(&self, expression: &Expression) -> Option<String> {
        self.followed.set(0);
        let text = self.text(expression)?;
        module::join(if text.starts_with('/') { "" } else { self.base }, &text)
    }

    fn text(&self, expression: &Expression) -> Option<String> {
        let piece = |element: &Element| match element {
            Element::Literal(text) => Some(text.value().clone()),
            Element::Interpolation(inner) => self.text(&inner.expr),
            Element::Directive(_) => None,
        };
        match expression {
            Expression::String(text) => Some(text.value().clone()),
            Expression::StringTemplate(template) => template.iter().map(piece).collect(),
            Expression::Parenthesis(inner) => self.text(inner.inner()),
            Expression::FuncCall(call) => self.call(call),
            Expression::Traversal(traversal) if self.followed.replace(self.followed.get() + 1) < MOST_LOCALS => {
                let name = address::spell(traversal).0;
                let name = name.strip_prefix("local.")?;
                self.text(&self.body.get_blocks("locals").find_map(|block| block.body.get_attribute(name))?.value)
            }
            _ => None,
        }
    }

    fn call(&self, call: &FuncCall) -> Option<String> {
        let (first, up) = (call.args.get(0).map(|first| self.text(first)), |from: &str| {
            "../".repeat(from.split_terminator('/').count())
        });
        let below_include = self.base.strip_prefix(parent(self.path)).map(|rest| rest.trim_start_matches('/'));
        Some(match call.name.name.as_str() {
            "get_repo_root" => "/".to_owned(),
            "get_path_to_repo_root" => up(self.base) + ".",
            "get_terragrunt_dir" => format!("/{}", self.base),
            "get_original_terragrunt_dir" => format!("/{}", self.unit.path),
            "get_parent_terragrunt_dir" if !self.path.ends_with(&format!("{}/{FILE}", self.unit.path)) => {
                format!("/{}", parent(self.path))
            }
            "path_relative_from_include" if parent(self.path) != self.base => up(below_include?) + ".",
            "dirname" => format!("{}/", parent(first??.trim_end_matches('/'))),
            "find_in_parent_folders" => {
                let name = first.unwrap_or(Some(FILE.to_owned()))?;
                let above = std::path::Path::new(self.base).ancestors().skip(1);
                let mut candidates = above.filter_map(|directory| module::join(directory.to_str()?, &name));
                let found = candidates.find(|path| (self.open)(path).is_some()).map(|path| format!("/{path}"));
                found.or_else(|| self.text(call.args.get(1)?))?
            }
            _ => return None,
        })
    }
}

impl Visit for Reading<'_> {
    fn visit_expr(&mut self, expression: &Expression) {
        let call = expression.as_func_call().and_then(|call| Some((call.name.name.as_str(), call.args.get(0)?)));
        match call {
            Some(("read_terragrunt_config", path)) => {
                let found = self.needed(path).filter(|path| self.unit.files.insert(path.clone()));
                self.unread.extend(found.map(|path| (path.clone(), parent(&path).to_owned())));
            }
            Some((name, path)) if READERS.contains(&name) => {
                let found = self.needed(path);
                self.unit.files.extend(found);
            }
            // A list of variable files, say.
            _ => self
                .unit
                .files
                .extend(self.place(expression).filter(|path| !path.ends_with(".hcl") && (self.open)(path).is_some())),
        }
        visit::visit_expr(self, expression);
    }
}
