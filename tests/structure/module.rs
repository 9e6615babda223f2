//! What one module defines and mentions, without its children and its tests.

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, ImplItem, Item, Meta, Type, UseTree};

/// A path's segments.
pub type Names = Vec<String>;

/// The last segment of a glob import.
pub const GLOB: &str = "*";

#[derive(Default)]
pub struct Module {
    /// Empty for the crate's root.
    pub path: Names,
    pub defined: Vec<String>,
    /// The name that each `use` binds, and its path as written.
    pub imports: Vec<(String, Names)>,
    /// Every path as written, in imports, code and the arguments of macros and attributes.
    pub mentions: Vec<Names>,
    /// The words inside each `cfg`.
    pub conditions: Vec<String>,
    /// For each inherent `impl`, its type as written and its number of functions.
    pub impls: Vec<(Names, usize)>,
}

impl Module {
    pub fn of(path: Names, items: &[Item]) -> Self {
        let mut module = Self { path, ..Self::default() };
        items.iter().for_each(|item| module.visit_item(item));
        module
    }

    /// The path from the crate's root, if `written` starts with `crate`, `super` or `self`.
    pub fn absolute(&self, written: &[String]) -> Option<Names> {
        let mut path = match written.first()?.as_str() {
            "crate" => Names::new(),
            "self" | "super" => self.path.clone(),
            _ => return None,
        };
        for name in written {
            match name.as_str() {
                "crate" | "self" => {}
                "super" => _ = path.pop(),
                _ => path.push(name.clone()),
            }
        }
        Some(path)
    }

    /// The path from the crate's root, for one that is known to stay inside the crate.
    pub fn local(&self, written: &[String]) -> Names {
        self.absolute(written).unwrap_or_else(|| [&self.path, written].concat())
    }

    fn import(&mut self, mut path: Names, tree: &UseTree) {
        let (last, bound) = match tree {
            UseTree::Path(step) => {
                path.push(text(&step.ident));
                return self.import(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(path.clone(), tree));
            }
            UseTree::Name(name) => (text(&name.ident), None),
            UseTree::Rename(rename) => (text(&rename.ident), Some(text(&rename.rename))),
            UseTree::Glob(_) => (GLOB.to_owned(), None),
        };
        path.extend(Some(last).filter(|last| last != "self"));
        self.imports.extend(bound.or_else(|| path.last().cloned()).map(|bound| (bound, path.clone())));
        self.mentions.push(path);
    }

    fn note_condition(&mut self, name: &syn::Path, tokens: &TokenStream) {
        if ["cfg", "cfg_attr", "cfg_select"].iter().any(|it| name.is_ident(it)) {
            self.conditions.extend(paths_in(tokens).concat());
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(it) => (&it.attrs, Some(&it.ident)),
            Item::Enum(it) => (&it.attrs, Some(&it.ident)),
            Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
            Item::Impl(it) => (&it.attrs, None),
            Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
            Item::Mod(it) => (&it.attrs, Some(&it.ident)),
            Item::Static(it) => (&it.attrs, Some(&it.ident)),
            Item::Struct(it) => (&it.attrs, Some(&it.ident)),
            Item::Trait(it) => (&it.attrs, Some(&it.ident)),
            Item::Type(it) => (&it.attrs, Some(&it.ident)),
            Item::Use(it) => (&it.attrs, None),
            _ => return visit::visit_item(self, item),
        };
        if !is_test(attributes) {
            self.defined.extend(name.map(text));
            visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, child: &syn::ItemMod) {
        child.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        item.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        self.import(Names::new(), &item.tree);
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        if let (None, Type::Path(of)) = (&block.trait_, &*block.self_ty) {
            let functions =
                block.items.iter().filter(|it| matches!(it, ImplItem::Fn(it) if !is_test(&it.attrs)));
            self.impls.push((names(&of.path), functions.count()));
        }
        visit::visit_item_impl(self, block);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_test(&function.attrs) {
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.push(names(path));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.note_condition(&call.path, &call.tokens);
        visit::visit_macro(self, call);
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.note_condition(&list.path, &list.tokens);
        visit::visit_meta_list(self, list);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.mentions.extend(paths_in(tokens));
    }
}

pub fn is_test(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        matches!(&attribute.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
    })
}

fn text(name: &Ident) -> String {
    name.unraw().to_string()
}

fn names(path: &syn::Path) -> Names {
    path.segments.iter().map(|segment| text(&segment.ident)).collect()
}

/// A macro's arguments need not be Rust, so any words that `::` joins count as a path.
fn paths_in(tokens: &TokenStream) -> Vec<Names> {
    let (mut paths, mut colons) = (Vec::<Names>::new(), 0);
    for token in tokens.clone() {
        match (&token, paths.last_mut()) {
            (TokenTree::Ident(name), Some(path)) if colons == 2 => path.push(text(name)),
            (TokenTree::Ident(name), _) => paths.push(vec![text(name)]),
            (TokenTree::Group(group), _) => paths.extend(paths_in(&group.stream())),
            _ => {}
        }
        colons = if matches!(&token, TokenTree::Punct(it) if it.as_char() == ':') { colons + 1 } else { 0 };
    }
    paths
}
