//! A launch that the test holds open itself, in a project with one file.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, http, within};

/// The content of `notes.txt`.
pub const NOTE: &str = "the heron waits";

pub struct Project {
    directory: TempDir,
    _attachment: Lines,
}

impl Project {
    /// From now on the requests of `agent` belong to the launch.
    pub async fn launch(gateway: &Gateway, agent: &mut Dialogue) -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("notes.txt"), NOTE).unwrap();
        let launch = json!({"id": "one", "agent": "script", "directory": directory.path()});
        let mut attachment = Lines::open(gateway, "/launches", launch).await;
        assert_eq!(attachment.next().await["type"], "attached");
        *gateway.directory.lock().unwrap() = directory.path().into();
        agent.url = agent.url.replace("/up/", "/@one/up/");
        Self { directory, _attachment: attachment }
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// A stream of the control API's that has one event under way at a time.
pub struct Lines(reqwest::Response);

impl Lines {
    pub async fn open(gateway: &Gateway, path: &str, body: Value) -> Self {
        let request = http().post(format!("{}{}{path}", gateway.url, sidewire_api::PREFIX)).json(&body);
        Self(request.bearer_auth(&gateway.client().endpoint().token).send().await.unwrap())
    }

    pub async fn next(&mut self) -> Value {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            line.extend(within(self.0.chunk()).await.unwrap().expect("the stream has ended"));
        }
        serde_json::from_slice(&line).unwrap()
    }
}
