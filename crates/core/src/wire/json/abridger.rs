//! Shortens a JSON document of any size as it passes, and keeps its shape.
//!
//! Long strings are cut, and long lists and objects lose their later members. Each level may take only a part of what
//! the level around it may, so that a model's name or a usage that follows a huge member is still there.

use bytes::Bytes;

const STRING: usize = 1 << 10;
const SCALAR: usize = 64;
const ARRAY: usize = 8 << 10;
/// By depth. The last holds for all that are deeper.
const OBJECT: [usize; 4] = [128 << 10, 48 << 10, 16 << 10, 4 << 10];
const DEPTH: usize = 16;
/// Only what is no JSON gets here.
const MOST: usize = 512 << 10;

#[derive(Default)]
pub(crate) struct Abridger {
    kept: Vec<u8>,
    /// For each open container, the length of `kept` past which it takes no more members.
    open: Vec<usize>,
    /// How many closing brackets end the part that is being left out.
    skipped: usize,
    /// Inside a string, how much more of it may be kept.
    string: Option<usize>,
    /// How many bytes of an escape are to come.
    escape: u8,
    scalar: usize,
}

impl Abridger {
    pub fn of(start: &[u8]) -> Self {
        let mut abridger = Self::default();
        abridger.push(start);
        abridger
    }

    pub fn push(&mut self, mut piece: &[u8]) {
        while self.kept.len() < MOST {
            if self.string == Some(0) && self.escape == 0 {
                piece = &piece[memchr::memchr2(b'"', b'\\', piece).unwrap_or(piece.len())..];
            }
            let Some(&byte) = piece.split_off_first() else { return };
            let is_kept = match self.string {
                Some(room) => self.in_string(byte, room),
                None => self.between_strings(byte),
            };
            if is_kept {
                self.kept.push(byte);
            }
        }
    }

    pub fn finish(self) -> Bytes {
        self.kept.into()
    }

    fn in_string(&mut self, byte: u8, room: usize) -> bool {
        self.escape = match (self.escape, byte) {
            (0, b'"') => {
                self.string = None;
                return self.skipped == 0;
            }
            (0, b'\\') => 1,
            (1, b'u') => 4,
            (left, _) => left.saturating_sub(1),
        };
        // An escape is kept whole or not at all.
        self.string = Some(room.saturating_sub(usize::from(self.escape == 0)));
        room > 0
    }

    fn between_strings(&mut self, byte: u8) -> bool {
        let (is_kept, scalar) = (self.skipped == 0, std::mem::take(&mut self.scalar));
        match byte {
            b'"' => self.string = Some(if is_kept { STRING } else { 0 }),
            b'{' | b'[' if is_kept => {
                let room = if byte == b'[' { ARRAY } else { OBJECT[self.open.len().min(OBJECT.len() - 1)] };
                self.open.push(self.kept.len() + room);
                self.skipped = usize::from(self.open.len() > DEPTH);
            }
            b'{' | b'[' => self.skipped += 1,
            b'}' | b']' => {
                self.skipped = self.skipped.saturating_sub(1);
                return self.skipped == 0 && self.open.pop().is_some();
            }
            b',' if is_kept && self.open.last().is_some_and(|&full| self.kept.len() > full) => {
                self.skipped = 1;
                return false;
            }
            b',' | b':' => {}
            b' ' | b'\t' | b'\r' | b'\n' => return false,
            _ => {
                self.scalar = scalar + 1;
                return is_kept && scalar < SCALAR;
            }
        }
        is_kept
    }
}
