//! Which names an aside may not see: the usual homes of secrets, and what the project ignores.
//!
//! Ignore files are read here and not by `ignore`'s walker, so that a direct read and a search share one verdict. The
//! walker also drops, in silence, every rule after a byte that is not UTF-8, and waits for ever on a FIFO.

use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::tree::{MAX_FILE_BYTES, decode};

/// Later files overrule earlier ones.
const IGNORE_FILES: [&str; 4] = [".git/info/exclude", ".gitignore", ".ignore", ".rgignore"];

static SECRETS: LazyLock<GlobSet> = LazyLock::new(|| {
    globs(&[
        ".{git,ssh,gnupg,aws,azure,kube,password-store}",
        "{.env,.env.*,.env-*,.env_*,.env~,*.env,.envrc,.dev.vars}",
        ".{netrc,npmrc,pypirc,pgpass,my.cnf,htpasswd,git-credentials,vault-token,dockercfg,claude.json}",
        "{_netrc,.*_history,kubeconfig,auth.json,.docker/config.json,gh/hosts.yml,.config/gcloud}",
        "id_{rsa,dsa,ecdsa,ed25519}*",
        "*.{pem,key,p8,p12,pfx,ppk,jks,keystore,kdbx,tfvars,tfvars.json,tfstate,tfstate.*}",
        "{credentials,.credentials,secret,secrets,.secrets}.{json,toml,yml,yaml,ini,xml}",
        "{.credentials,.secrets,.cargo/credentials,.gem/credentials,client_secret*.json,service[-_]account*.json}",
    ])
});

static TEMPLATES: LazyLock<GlobSet> = LazyLock::new(|| globs(&[".env.{example,sample,template}"]));

fn globs(patterns: &[&str]) -> GlobSet {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = format!("**/{pattern}");
        let glob = GlobBuilder::new(&pattern).case_insensitive(true).literal_separator(true).build();
        set.add(glob.expect("the patterns are constant"));
    }
    set.build().expect("the patterns are constant")
}

/// Judges the end of `path` only, not the directories above it.
pub(super) fn is_secret(path: &Path) -> bool {
    SECRETS.is_match(path) && !TEMPLATES.is_match(path)
}

/// The ignore rules in force in one directory, outermost first. Paths are absolute.
#[derive(Clone)]
pub(super) struct Rules(Vec<Rc<Gitignore>>);

impl Rules {
    /// The rules that reach `root` from the user's global file and from its repository.
    pub fn above(root: &Path) -> Self {
        let top = root.ancestors().find(|directory| directory.join(".git").exists()).unwrap_or(root);
        let global = Self(vec![Rc::new(GitignoreBuilder::new(top).build_global().0)]);
        let between: Vec<_> = root.ancestors().skip(1).take_while(|above| above.starts_with(top)).collect();
        between.into_iter().rev().fold(global, |rules, directory| rules.inside(directory))
    }

    /// These rules, and those of `directory`.
    pub fn inside(&self, directory: &Path) -> Self {
        let mut builder = GitignoreBuilder::new(directory);
        for file in IGNORE_FILES.map(|name| directory.join(name)) {
            if file.metadata().is_ok_and(|about| about.is_file() && about.len() <= MAX_FILE_BYTES) {
                for line in decode(&std::fs::read(file).unwrap_or_default()).lines() {
                    // Git, too, passes over a line that is no pattern.
                    _ = builder.add_line(None, line);
                }
            }
        }
        let added = builder.build().ok().filter(|added| !added.is_empty()).map(Rc::new);
        Self(self.0.iter().cloned().chain(added).collect())
    }

    pub fn ignore(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
