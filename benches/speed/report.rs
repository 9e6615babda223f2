//! The output, in Markdown: the targets, each met or missed, and then the tables that they come from.

use std::time::Duration;

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn median(values: &[f64]) -> Option<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// To three digits.
pub fn figure(value: f64) -> String {
    let decimals = [10.0, 100.0].iter().filter(|&&limit| value.abs() < limit).count();
    format!("{value:.decimals$}")
}

pub struct Table(String);

impl Table {
    pub fn new(title: &str, columns: &[&str]) -> Self {
        Self(format!("| {title} | {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len())))
    }

    pub fn row(&mut self, label: &str, values: impl IntoIterator<Item = Option<f64>>) {
        self.text_row(label, values.into_iter().map(|value| value.map(figure).unwrap_or_default()));
    }

    pub fn text_row(&mut self, label: &str, cells: impl IntoIterator<Item = String>) {
        self.0 += &format!("\n| {label} | {} |", Vec::from_iter(cells).join(" | "));
    }
}

#[derive(Default)]
pub struct Report {
    targets: Vec<String>,
    parts: Vec<String>,
}

impl Report {
    pub fn heading(&mut self, heading: &str) {
        self.parts.push(format!("### {heading}"));
    }

    pub fn table(&mut self, table: Table) {
        self.parts.push(table.0);
    }

    /// Each result says whether it meets the target. Those that do not are bold.
    pub fn target(&mut self, target: &str, results: impl IntoIterator<Item = (String, bool)>) {
        let (texts, met): (Vec<_>, Vec<_>) = (results.into_iter())
            .map(|(text, is_met)| (if is_met { text } else { format!("**{text}**") }, is_met))
            .unzip();
        let verdict = match met.iter().filter(|&&is_met| !is_met).count() {
            _ if met.is_empty() => return,
            0 => "Met".into(),
            missed if missed == met.len() => "Missed".into(),
            missed => format!("Missed in {missed} of {}", met.len()),
        };
        self.targets.push(format!("| {target} | {} | {verdict} |", texts.join("; ")));
    }

    pub fn print(self) {
        println!("### Targets\n\n| Target | Result | |\n|---|---|---|\n{}\n", self.targets.join("\n"));
        println!("{}", self.parts.join("\n\n"));
    }
}
