//! A table of prices, as it is built in and as it is stored. It stays text, and only what is looked up is parsed.
//!
//! Lines are sorted by model. A model's first has its standard rates and the facts that hold for every tier; each of
//! the others has the rates of one service tier above one prompt size. `-` is unknown.

use std::borrow::Cow;
use std::fmt::Write;
use std::str::FromStr;
use std::sync::LazyLock;

use super::{Card, Listing, Listings};

const HEADER: &str = "# sidewire prices, format ";
const FORMAT: &str = "1";
const COLUMNS: &str = "model tier above input output cache_read cache_write cache_write_long \
    search fast us context_window min_cacheable origin";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Catalogue {
    text: Cow<'static, str>,
    /// Where each model's lines begin.
    starts: Vec<usize>,
}

impl Catalogue {
    pub fn built_in() -> &'static Self {
        static TABLE: LazyLock<Catalogue> =
            LazyLock::new(|| Catalogue::index(include_str!("../../data/prices.tsv").into()));
        &TABLE
    }

    /// Reads what [`text`](Self::text) gave.
    pub fn parse(text: String) -> Result<Self, String> {
        match text.trim_start_matches('\u{feff}').lines().next().and_then(|line| line.strip_prefix(HEADER)) {
            Some(FORMAT) => {}
            Some(_) => return Err("a newer release wrote it".into()),
            None => return Err("it is no table of sidewire's".into()),
        }
        let catalogue = Self::index(text.trim_start_matches('\u{feff}').to_owned().into());
        match catalogue.keys().is_sorted_by(|a, b| a < b) {
            true => Ok(catalogue),
            false => Err("its lines are out of order".into()),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.starts.iter().map(|&start| key(&self.text[start..]))
    }

    pub fn find(&self, name: &str) -> Option<Listing> {
        let at = self.starts.binary_search_by(|&start| key(&self.text[start..]).cmp(name)).ok()?;
        let lines = self.text[self.starts[at]..].lines().take_while(|line| key(line) == name);
        parse(&Vec::from_iter(lines.map(|line| line.split('\t').collect())))
    }

    /// With `newer` entries in place of its own, except where one of its own says the same and more.
    pub fn merged(&self, newer: Listings) -> Self {
        let mut all: Listings =
            self.keys().filter_map(|key| Some((key.to_owned(), self.find(key)?))).collect();
        for (key, new) in newer {
            let says_more = |old: &Listing| {
                old.origin != new.origin && old.agrees_with(&new) && old.cards.len() > new.cards.len()
            };
            if !all.get(&key).is_some_and(|old| says_more(old) || (old.is_priced() && !new.is_priced())) {
                all.insert(key, new);
            }
        }
        let mut text = format!("{HEADER}{FORMAT}\n# {}\n", COLUMNS.replace(' ', "\t"));
        all.iter().for_each(|(key, listing)| write(&mut text, key, listing));
        Self::index(text.into())
    }

    fn index(text: Cow<'static, str>) -> Self {
        let (mut starts, mut start, mut last) = (Vec::new(), 0, "");
        for line in text.split_inclusive('\n') {
            if !line.starts_with('#') && line.contains('\t') && key(line) != last {
                starts.push(start);
                last = key(line);
            }
            start += line.len();
        }
        Self { text, starts }
    }
}

fn key(line: &str) -> &str {
    line.split('\t').next().unwrap_or_default()
}

fn parse(lines: &[Vec<&str>]) -> Option<Listing> {
    let [search, fast, us, context_window, min_cacheable, origin] = lines.first()?.get(8..)? else {
        return None;
    };
    let card = |cells: &Vec<&str>| {
        let &[_, tier, above, input, output, read, write, write_long, ..] = &cells[..] else { return None };
        let rates = [input, output, read, write, write_long].map(positive);
        Some(Card { tier: tier.into(), above: above.parse().ok()?, rates })
    };
    Some(Listing {
        cards: lines.iter().map(card).collect::<Option<_>>()?,
        search: positive(search),
        fast_factor: positive(fast),
        us_factor: positive(us),
        context_window: positive(context_window),
        min_cacheable: positive(min_cacheable),
        origin: (*origin).into(),
    })
}

fn positive<T: FromStr + Default + PartialOrd>(cell: &str) -> Option<T> {
    cell.parse().ok().filter(|number| *number > T::default())
}

fn write(text: &mut String, key: &str, listing: &Listing) {
    fn cell(value: Option<impl ToString>) -> String {
        value.map_or_else(|| "-".into(), |value| value.to_string())
    }
    for (at, Card { tier, above, rates }) in listing.cards.iter().enumerate() {
        let mut cells = rates.map(cell).to_vec();
        if at == 0 {
            cells.extend([listing.search, listing.fast_factor, listing.us_factor].map(cell));
            cells.extend([listing.context_window, listing.min_cacheable].map(cell));
            cells.push(listing.origin.clone());
        }
        writeln!(text, "{key}\t{tier}\t{above}\t{}", cells.join("\t")).expect("a string takes any text");
    }
}
