//! What the tests do differently on each system.

use std::path::{Path, PathBuf};
use std::process::Command;

use sidewire_os::IS_WINDOWS;

/// The variable that names the folder for temporary files.
pub const TEMPORARY: &str = if IS_WINDOWS { "TMP" } else { "TMPDIR" };

/// The exit code of a process that Ctrl+C has ended.
pub const INTERRUPTED: Option<i32> = if IS_WINDOWS { Some(0xC000_013A_u32.cast_signed()) } else { None };

/// Leaves a command only the variables without which the system does not work.
pub fn clear_variables(command: &mut Command) {
    let needed: &[&str] = if IS_WINDOWS { &["SystemRoot", TEMPORARY] } else { &[] };
    command.env_clear().envs(needed.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
}

/// The example `sh`, which Windows has in place of a shell.
pub fn small_shell() -> PathBuf {
    let file = Path::new(env!("CARGO_BIN_EXE_sidewire")).with_file_name("examples").join("sh.exe");
    assert!(file.exists(), "run `cargo build --workspace --example sh` first");
    file
}

/// Stops a process as a sleeping machine would. Windows has no signal for that.
pub fn suspend(pid: u32) {
    assert!(Command::new("sh").args(["-c", &format!("kill -STOP {pid}")]).status().unwrap().success());
}

#[track_caller]
pub fn assert_private(path: &Path) {
    // SQLite makes these itself, and on Windows they get the access list of their folder.
    let inherits = IS_WINDOWS && path.extension().is_some_and(|it| it == "sqlite-wal" || it == "sqlite-shm");
    assert!(inherits || sidewire_os::file::is_private(path).unwrap(), "others can open {path:?}");
}
