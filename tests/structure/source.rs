//! Reads a crate's modules from their files.

use std::path::{Path, PathBuf};

use syn::Item;
use syn::ext::IdentExt;

use crate::module::{Module, Names, is_test};

pub struct Crate {
    /// Relative to the workspace.
    pub folder: PathBuf,
    /// The root comes first.
    pub modules: Vec<Module>,
}

impl Crate {
    pub fn read(root_file: &Path) -> Self {
        let source = root_file.parent().unwrap();
        let folder = source.parent().unwrap().strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap_or(source);
        let mut this = Self { folder: folder.to_owned(), modules: Vec::new() };
        this.add(Names::new(), &parse(root_file), source);
        this
    }

    /// A crate of these files, of which one is `lib.rs`.
    pub fn planted(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = folder.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        Self::read(&folder.path().join("lib.rs"))
    }

    pub fn module(&self, path: &[String]) -> Option<&Module> {
        self.modules.iter().find(|module| module.path == path)
    }

    fn add(&mut self, path: Names, items: &[Item], folder: &Path) {
        self.modules.push(Module::of(path.clone(), items));
        for item in items {
            let Item::Mod(child) = item else { continue };
            if is_test(&child.attrs) {
                continue;
            }
            let name = child.ident.unraw().to_string();
            let (inside, file) = (folder.join(&name), folder.join(format!("{name}.rs")));
            let items = match &child.content {
                Some((_, items)) => items.clone(),
                None if file.exists() => parse(&file),
                None => parse(&inside.join("mod.rs")),
            };
            self.add([path.clone(), vec![name]].concat(), &items, &inside);
        }
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let read = || anyhow::Ok(syn::parse_file(&std::fs::read_to_string(file)?)?.items);
    read().unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}
