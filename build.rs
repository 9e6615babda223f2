//! `include_dir!` cannot tell Cargo which folders it reads, so a new plug-in file would not be embedded.

fn main() {
    for folder in ["dsh", "opencode", "pi", "shared"] {
        println!("cargo::rerun-if-changed=plugins/{folder}");
    }
}
