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
    Ok(())
}
