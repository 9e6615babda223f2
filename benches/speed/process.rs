//! What processes have used, as Linux reports it.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

pub fn children(parent: u32) -> Vec<u32> {
    let pids =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| field(pid, "status", "PPid") == Some(parent.into())).collect()
}

fn field(pid: u32, file: &str, name: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok())
}

/// In bytes.
pub fn peak(pid: u32) -> f64 {
    field(pid, "status", "VmHWM").unwrap() as f64 * 1024.0
}

/// The sum of a measure such as `Rss`, `Pss` or `Anonymous`, in bytes.
pub fn size(pids: &[u32], measure: &str) -> f64 {
    pids.iter().map(|&pid| field(pid, "smaps_rollup", measure).unwrap() as f64 * 1024.0).sum()
}

/// The CPU time of some processes. Their own totals move in steps of 10 ms, so their threads are read instead.
pub struct Cpu {
    pids: Vec<u32>,
    /// One that has ended keeps its last reading.
    threads: HashMap<PathBuf, u64>,
}

impl Cpu {
    pub fn of(pids: Vec<u32>) -> Self {
        Self { pids, threads: HashMap::new() }
    }

    pub fn used(&mut self) -> Duration {
        let threads = self.pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
        for thread in threads.flatten().map(|thread| thread.path()) {
            if let Ok(stat) = fs::read_to_string(thread.join("schedstat")) {
                self.threads.insert(thread, stat.split(' ').next().unwrap().parse().unwrap());
            }
        }
        Duration::from_nanos(self.threads.values().sum())
    }
}
