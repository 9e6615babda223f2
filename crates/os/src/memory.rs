//! Memory that goes back to the system the moment it is dropped. An allocator may keep what it has been given.

use std::io;
use std::ops::Range;

use memmap2::MmapMut;

/// Zeros, of which only the pages that have been written are resident.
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
