//! No type gathers many methods, however its `impl` blocks are spread over files.

use std::collections::BTreeMap;

use crate::assert_none;
use crate::module::{Module, Names};
use crate::source::Crate;

const TOO_MANY: usize = 30;

fn large_types(source: &Crate) -> Vec<String> {
    let mut counts = BTreeMap::<Names, usize>::new();
    for module in &source.modules {
        for (written, functions) in &module.impls {
            *counts.entry(definition(source, module, written)).or_default() += functions;
        }
    }
    let large = counts.into_iter().filter(|&(_, count)| count >= TOO_MANY);
    large.map(|(path, count)| format!("{} has {count} methods", path.join("::"))).collect()
}

/// Of the types with that name, the nearest to where the path leads, which may be a re-export.
fn definition(source: &Crate, module: &Module, written: &[String]) -> Names {
    let imported = module.imports.iter().find(|(name, _)| *name == written[0]);
    let path = module.local(&[imported.map_or(&written[..1], |(_, path)| path), &written[1..]].concat());
    let name = &path[path.len() - 1..];
    let homes = source.modules.iter().filter(|home| home.defined.contains(&name[0]));
    let shared = |other: &Names| other.iter().zip(&path).take_while(|(a, b)| a == b).count();
    homes.map(|home| [&home.path, name].concat()).max_by_key(shared).unwrap_or_else(|| path.clone())
}

#[test]
fn no_type_has_thirty_methods() {
    assert_none(&[], large_types);
}

#[test]
fn methods_are_summed_over_files_for_each_type_of_a_name() {
    let methods = |count| format!("impl Big {{ {} }}", "fn method(&self) {}".repeat(count));
    let with_more = |count| {
        large_types(&Crate::planted(&[
            ("lib.rs", "mod a; mod b;"),
            (
                "a.rs",
                &format!("mod more; struct Big; {} impl Drop for Big {{ fn drop() {{}} }}", methods(20)),
            ),
            ("a/more.rs", &format!("use super::Big; {} #[cfg(test)] {}", methods(count), methods(5))),
            ("b.rs", &format!("struct Big; {}", methods(20))),
        ]))
    };
    assert_eq!(with_more(9), [""; 0]);
    assert_eq!(with_more(10), ["a::Big has 30 methods"]);
}
