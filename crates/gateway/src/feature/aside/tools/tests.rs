//! The tools on a scratch project, which has a file beside it that they must not reach.

mod confinement;
mod limits;
mod results;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

struct Project {
    scratch: TempDir,
    root: PathBuf,
}

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project = Self { root: scratch.path().join("project"), scratch };
        fs::create_dir(&project.root).unwrap();
        project.write("../outside.txt", "beyond");
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn call_within(&self, name: &str, input: Value, time: Duration) -> Result<String, String> {
        let requests = understand(name, &Json::parse(input.to_string().into()).unwrap())?;
        perform_all(&self.root, &requests, Instant::now() + time)
    }

    fn call(&self, name: &str, input: Value) -> Result<String, String> {
        self.call_within(name, input, Duration::from_secs(600))
    }

    fn read(&self, path: impl AsRef<Path>) -> Result<String, String> {
        self.call("read", json!({"path": path.as_ref()}))
    }

    #[track_caller]
    fn shell(&self, line: &str) -> String {
        self.call("exec_command", json!({"cmd": line})).unwrap()
    }

    /// Asserts that every tool refuses `path` with these words.
    #[track_caller]
    fn refuses(&self, path: impl AsRef<Path>, words: &str) {
        for name in ["read", "grep", "find", "ls"] {
            let result = self.call(name, json!({"path": path.as_ref(), "pattern": "."}));
            assert!(
                result.as_ref().is_err_and(|error| error.contains(words)),
                "{name} {:?}: {result:?}",
                path.as_ref()
            );
        }
    }
}
