//! The manual's links lead somewhere, and its contents list every page.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path().canonicalize().unwrap());
    files.filter(|file| file.extension().is_some_and(|it| it == "md")).collect()
}

fn manual() -> Vec<PathBuf> {
    let groups = ["start", "guides", "reference", "development"];
    groups.iter().flat_map(|group| pages_in(&Path::new(ROOT).join("docs").join(group))).collect()
}

/// Each link within the repository, as its file and its anchor, which may be empty.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let text = fs::read_to_string(page).unwrap();
    let urls = Parser::new_ext(&text, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    let link = |url: &str| {
        let (file, anchor) = url.split_once('#').unwrap_or((url, ""));
        let mut path = if file.is_empty() { page.into() } else { page.parent().unwrap().to_owned() };
        path.extend(file.split('/').filter(|part| !part.is_empty()));
        (path, anchor.to_owned())
    };
    urls.filter(|url| !url.contains("://")).map(|url| link(&url)).collect()
}

/// As GitHub makes them from headings.
fn anchors(page: &Path) -> Vec<String> {
    let (mut all, mut heading) = (Vec::new(), None::<String>);
    for event in Parser::new(&fs::read_to_string(page).unwrap()) {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { .. }), _) => heading = Some(String::new()),
            (Event::Text(text) | Event::Code(text), Some(heading)) => *heading += &text,
            (Event::End(TagEnd::Heading(_)), _) => all.extend(heading.take()),
            _ => {}
        }
    }
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_ ".contains(c);
    all.iter().map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = [manual(), pages_in(ROOT.as_ref())].concat();
    let broken = pages.iter().flat_map(|page| {
        let is_broken = |(file, anchor): &(PathBuf, String)| {
            !file.exists() || !(anchor.is_empty() || anchors(file).contains(anchor))
        };
        let described = move |(file, anchor): (PathBuf, String)| {
            format!("{}: {}#{anchor}", page.display(), file.display())
        };
        links(page).into_iter().filter(is_broken).map(described)
    });
    let broken = Vec::from_iter(broken);
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_contents_list_every_page() {
    let listed = links(&Path::new(ROOT).join("README.md"));
    let listed = BTreeSet::from_iter(listed.iter().filter_map(|(file, _)| file.canonicalize().ok()));
    let missing = Vec::from_iter(manual().into_iter().filter(|page| !listed.contains(page)));
    assert!(missing.is_empty(), "{missing:?}");
}
