//! A crate's top-level modules import each other in no circle. A parent and its children may know each other.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::assert_none;
use crate::module::{GLOB, Module};
use crate::source::Crate;

/// For each top-level module, those that it imports, and one place where it does.
type Graph = BTreeMap<String, BTreeMap<String, String>>;

/// The shortest circle through each module that is on one.
fn circles(source: &Crate) -> Vec<String> {
    let graph = graph(source);
    let mut named = BTreeSet::new();
    let mut found = Vec::new();
    for start in graph.keys() {
        let Some(circle) = shortest_circle(&graph, start).filter(|_| !named.contains(start.as_str())) else {
            continue;
        };
        let steps: Vec<_> = circle.windows(2).map(|step| graph[step[0]][step[1]].as_str()).collect();
        found.push(format!("{} ({})", circle.join(" -> "), steps.join("; ")));
        named.extend(circle);
    }
    found
}

fn shortest_circle<'a>(graph: &'a Graph, start: &'a str) -> Option<Vec<&'a str>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in graph.get(*way.last()?).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&way[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            ways.extend(seen.insert(next).then_some(longer));
        }
    }
    None
}

fn graph(source: &Crate) -> Graph {
    let (homes, mut graph) = (homes(source), Graph::new());
    for module in &source.modules[1..] {
        let from = &module.path[0];
        for path in module.mentions.iter().filter_map(|written| module.absolute(written)) {
            let reached = homes
                .iter()
                .filter(|(name, _)| path.first().is_some_and(|first| first == *name || first == GLOB));
            for (_, to) in reached.filter(|(_, to)| *to != from) {
                let place = || format!("{} uses {}", module.path.join("::"), path.join("::"));
                graph.entry(from.clone()).or_default().entry(to.clone()).or_insert_with(place);
            }
        }
    }
    graph
}

/// For each name that can follow `crate::`, the top-level module that it comes from.
fn homes(source: &Crate) -> BTreeMap<String, String> {
    let root = &source.modules[0];
    let tops = source.modules.iter().filter_map(|module| module.path.first());
    let mut homes: BTreeMap<_, _> = tops.map(|top| (top.clone(), top.clone())).collect();
    let (globs, named): (Vec<_>, Vec<_>) = root.imports.iter().partition(|(name, _)| name == GLOB);
    for (name, written) in named {
        let path = root.local(written);
        if path.get(..1).and_then(|top| source.module(top)).is_some() {
            homes.insert(name.clone(), path[0].clone());
        }
    }
    for module in globs.into_iter().filter_map(|(_, written)| globbed(source, root, written)) {
        for name in offered(source, module).into_iter().filter(|name| !root.defined.contains(name)) {
            homes.entry(name).or_insert_with(|| module.path[0].clone());
        }
    }
    homes
}

fn globbed<'a>(source: &'a Crate, importer: &Module, written: &[String]) -> Option<&'a Module> {
    source.module(importer.local(written).split_last()?.1)
}

/// What a module defines or takes from its children. What it takes from elsewhere has another home.
fn offered(source: &Crate, module: &Module) -> Vec<String> {
    let mut names = module.defined.clone();
    for (name, written) in &module.imports {
        let path = module.local(written);
        let child = path.get(..=module.path.len()).and_then(|child| source.module(child));
        if child.is_some_and(|child| child.path.starts_with(&module.path)) {
            match globbed(source, module, written).filter(|_| name == GLOB) {
                Some(inner) => names.extend(offered(source, inner)),
                None => names.push(name.clone()),
            }
        }
    }
    names
}

#[test]
fn no_top_level_modules_import_each_other_in_a_circle() {
    assert_none(&[], circles);
}

/// The circles of a crate in which `b` imports `a`.
fn with_a(text: &str) -> Vec<String> {
    circles(&Crate::planted(&[
        ("lib.rs", "mod a; mod b; mod c; pub use b::*; pub use self::c::C as Renamed; struct Root;"),
        ("a.rs", text),
        ("b/mod.rs", "mod inner; pub use inner::*; use crate::a::A; pub struct B;"),
        ("b/inner.rs", "pub struct Inner;"),
        ("c.rs", "pub struct C(crate::b::B);"),
    ]))
}

#[test]
fn a_planted_circle_is_found_however_it_is_spelt() {
    assert_eq!(with_a("use crate::b::B;"), ["a -> b -> a (a uses b::B; b uses a::A)"]);
    for text in [
        "use crate::{Root, b::{self}};",
        "use crate::{B, Root};",
        "use crate::Inner;",
        "use crate::*;",
        "use super::b::B;",
        "mod child { use super::super::B; }",
        "fn f() -> Vec<crate::b::B> {}",
        "fn f() { use crate::b::B; }",
        "fn f() { assert!(matches!(x, crate::b::B)); }",
    ] {
        assert!(with_a(text).first().is_some_and(|it| it.starts_with("a -> b -> a")), "{text}");
    }
    assert!(with_a("use crate::Renamed;")[0].starts_with("a -> c -> b -> a"));
}

#[test]
fn parents_children_comments_and_tests_make_no_circle() {
    for text in [
        "use crate::Root;",
        "use child::C; mod child { use super::*; use crate::a::A; }",
        "/// See [`crate::b::B`].\nstruct A;",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "#[cfg(test)] use crate::b::B;",
    ] {
        assert_eq!(with_a(text), [""; 0], "{text}");
    }
}
