//! The two tables of prices in the state folder: the one that `prices update` writes, and the one that agents fill.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use sidewire_api::{Home, HomeError};
use sidewire_core::pricing::{Catalogue, Prices};

#[derive(Debug, Clone, Copy)]
pub enum Table {
    Updated,
    OfAgents,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the prices in {}: {cause}; delete the file, and run `sidewire prices update`", path.display())]
pub struct Unreadable {
    path: PathBuf,
    cause: String,
}

impl Table {
    fn name(self) -> &'static str {
        match self {
            Self::Updated => "prices.tsv",
            Self::OfAgents => "agent-prices.tsv",
        }
    }

    pub fn path(self, home: &Home) -> PathBuf {
        home.state_file(self.name())
    }

    /// A missing file is an empty table.
    pub fn read(self, home: &Home) -> Result<Catalogue, Unreadable> {
        let path = self.path(home);
        let catalogue = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Catalogue::default()),
            text => text.map_err(|error| error.to_string()).and_then(Catalogue::parse),
        };
        catalogue.map_err(|cause| Unreadable { path, cause })
    }

    pub fn write(self, home: &Home, catalogue: &Catalogue) -> Result<PathBuf, HomeError> {
        home.write_private(self.name(), catalogue.text().as_bytes())
    }
}

/// Gives `prices` the tables that can be read, and says why another cannot.
pub fn load(home: &Home, prices: &mut Prices) -> Option<Unreadable> {
    let tables = [(Table::Updated, &mut prices.updated), (Table::OfAgents, &mut prices.of_agents)];
    let faults = tables.map(|(table, place)| table.read(home).map(|read| *place = Arc::new(read)).err());
    faults.into_iter().flatten().next()
}
