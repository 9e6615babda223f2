//! `include_dir!` cannot tell Cargo which folders it reads, so a new plug-in file would not be embedded.

fn main() -> std::io::Result<()> {
    for entry in std::fs::read_dir("plugins")? {
        let folder = entry?.path();
        if folder.join("sidewire.ts").exists() || folder.ends_with("shared") {
            println!("cargo::rerun-if-changed={}", folder.display());
        }
    }
    // A new plug-in's launcher is listed here.
    println!("cargo::rerun-if-changed=src/agents.rs");
    // Windows gives the main thread 1 MB, where the others give it 8.
    match std::env::var("TARGET").unwrap_or_default() {
        target if target.ends_with("windows-msvc") => println!("cargo::rustc-link-arg-bins=/STACK:8388608"),
        target if target.contains("windows") => println!("cargo::rustc-link-arg-bins=-Wl,--stack,8388608"),
        _ => {}
    }
    Ok(())
}
