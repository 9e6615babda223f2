//! Rules about the shape of the source and the manual, which the compiler does not enforce. Test code is exempt.

mod circles;
mod docs;
mod methods;
mod module;
mod platform;
mod source;

use std::path::Path;
use std::sync::LazyLock;

use self::source::Crate;

static CRATES: LazyLock<Vec<Crate>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let libraries =
        root.join("crates").read_dir().unwrap().map(|entry| entry.unwrap().path().join("src/lib.rs"));
    libraries
        .filter(|file| file.exists())
        .chain([root.join("src/main.rs")])
        .map(|file| Crate::read(&file))
        .collect()
});

/// Fails with a line for each fault that `check` finds in a crate.
fn assert_none(left_out: &[&str], check: fn(&Crate) -> Vec<String>) {
    let crates =
        CRATES.iter().filter(|it| !left_out.iter().any(|name| it.folder == Path::new("crates").join(name)));
    let faults = crates.flat_map(|it| {
        check(it).into_iter().map(move |fault| format!("{}: {fault}", it.folder.join("src").display()))
    });
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
