//! Large copies live in pages of their own, which go back to the system with them.

use std::io;
use std::ops::Range;

use sidewire_core::budget::Block;
use sidewire_os::memory::Pages;

struct Mapped(Pages);

pub fn allocate(size: usize) -> io::Result<Box<dyn Block>> {
    Ok(Box::new(Mapped(Pages::new(size)?)))
}

impl Block for Mapped {
    fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.bytes_mut()
    }

    fn prepare(&self, range: Range<usize>) {
        self.0.prepare(range);
    }
}
