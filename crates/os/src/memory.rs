//! Gives memory back to the system, which an allocator may not do by itself.

use std::io;
use std::ops::Range;

use memmap2::MmapMut;

/// Zeros, of which only the pages that have been written are resident. They go back when they are dropped.
pub struct Pages(MmapMut);

impl Pages {
    pub fn new(size: usize) -> io::Result<Self> {
        let map = MmapMut::map_anon(size)?;
        // A huge page would make far more resident than was written.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::NoHugePage);
        Ok(Self(map))
    }

    /// Says that `range` is about to be written for the first time. One call costs less than a fault for each page.
    pub fn prepare(&self, range: Range<usize>) {
        #[cfg(target_os = "linux")]
        let _ = self.0.advise_range(memmap2::Advice::PopulateWrite, range.start, range.len());
        #[cfg(not(target_os = "linux"))]
        let _ = range;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Of this process, in bytes, without its files. `None` where [`trim`] has nothing to do.
pub fn resident() -> Option<usize> {
    let status = cfg!(all(target_os = "linux", target_env = "gnu")).then_some("/proc/self/status")?;
    let status = std::fs::read_to_string(status).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<usize>().ok()? << 10)
}

/// Returns the free pages in the middle of the heap. By itself, glibc returns only those at its end.
#[allow(unsafe_code, reason = "no safe crate offers this call")]
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and locks each arena that it works on.
    unsafe {
        libc::malloc_trim(0);
    }
}
