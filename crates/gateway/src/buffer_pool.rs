//! Buffers for copies of request bodies, which return here when their request is forgotten.
//!
//! Filling fresh memory costs a page fault every 4 KB, more than all the rest of relaying. A conversation's next
//! request is a little larger than the one it replaces, so a buffer has room to grow, which is not resident until used.

use std::sync::Mutex;

use bytes::Bytes;

use crate::sync::lock;

const MOST_BYTES: usize = 16 << 20;
const MOST_BUFFERS: usize = 16;

/// Oldest first.
static POOL: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// The pieces of a body as one.
pub fn join(pieces: Vec<Bytes>) -> Bytes {
    if let [whole] = &pieces[..] {
        return whole.clone();
    }
    let mut buffer = Buffer::for_about(pieces.iter().map(Bytes::len).sum());
    pieces.into_iter().for_each(|piece| buffer.0.extend_from_slice(&piece));
    Bytes::from_owner(buffer)
}

struct Buffer(Vec<u8>);

impl Buffer {
    fn for_about(size: usize) -> Self {
        let room = size / 8 + (16 << 10);
        let mut pool = lock(&POOL);
        let fitting = pool.iter().rposition(|buffer| (size..=size + 2 * room).contains(&buffer.capacity()));
        Self(fitting.map_or_else(|| Vec::with_capacity(size + room), |index| pool.remove(index)))
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.0.capacity() > MOST_BYTES {
            return;
        }
        self.0.clear();
        let mut pool = lock(&POOL);
        pool.push(std::mem::take(&mut self.0));
        while pool.len() > MOST_BUFFERS || pool.iter().map(Vec::capacity).sum::<usize>() > MOST_BYTES {
            pool.remove(0);
        }
    }
}
