//! Checks and decodes the content of a JSON string, 64 bytes at a time. Source code has an escape on every line.

use wide::u8x16;

const BLOCK: usize = 64;
/// With less room than this, nothing is decoded: a block, and the longest character.
pub(super) const ROOM: usize = BLOCK + 4;

/// What the byte after a backslash stands for, or 0.
const ESCAPES: [u8; 256] = {
    let (mut table, pairs, mut at) = ([0; 256], b"\"\"\\\\//b\x08f\x0cn\nr\rt\t", 0);
    while at < pairs.len() {
        table[pairs[at] as usize] = pairs[at + 1];
        at += 2;
    }
    table
};

pub(super) struct Piece {
    /// In the source.
    pub end: usize,
    pub length: usize,
    /// It ends with the closing quote.
    pub is_last: bool,
}

/// Decodes from `at` to the closing quote, or until `out` is nearly full. `None` if the string is malformed.
pub(super) fn decode(source: &[u8], mut at: usize, out: &mut [u8]) -> Option<Piece> {
    let (mut length, mut tail) = (0, [0; BLOCK]);
    while let Some(room) = out[length..].first_chunk_mut::<ROOM>() {
        let rest = &source[at..];
        let block = rest.first_chunk().unwrap_or_else(|| {
            // A zero is no part of a string, so the end of the source is an error like any other.
            tail = [0; BLOCK];
            tail[..rest.len()].copy_from_slice(rest);
            &tail
        });
        room[..BLOCK].copy_from_slice(block);
        let plain = specials(block).trailing_zeros() as usize;
        (at, length) = (at + plain, length + plain);
        if plain == BLOCK {
            continue;
        }
        let (read, written) = match rest[plain..] {
            [b'\\', b'u', ..] => character(&rest[plain..], &mut room[plain..])?,
            [b'\\', letter, ..] if ESCAPES[usize::from(letter)] != 0 => {
                room[plain] = ESCAPES[usize::from(letter)];
                (2, 1)
            }
            [b'"', ..] => return Some(Piece { end: at + 1, length, is_last: true }),
            _ => return None,
        };
        (at, length) = (at + read, length + written);
    }
    Some(Piece { end: at, length, is_last: false })
}

/// A bit for each quote, backslash and control character.
#[inline]
fn specials(block: &[u8; BLOCK]) -> u64 {
    block.as_chunks().0.iter().enumerate().fold(0, |bits, (index, &lane)| {
        let lane = u8x16::from_array(lane);
        let is_control = lane.min(u8x16::splat(0x1f)).simd_eq(lane);
        let found = is_control | lane.simd_eq(u8x16::splat(b'"')) | lane.simd_eq(u8x16::splat(b'\\'));
        bits | u64::from(found.to_bitmask()) << (16 * index)
    })
}

/// Decodes a `\u` escape or a pair of them, and returns the bytes read and written. A lone surrogate becomes WTF-8.
fn character(escape: &[u8], out: &mut [u8]) -> Option<(usize, usize)> {
    let unit = |at: usize| {
        let digits = escape.get(at..at + 6)?.strip_prefix(br"\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
    };
    let (read, code) = match (unit(0)?, unit(6)) {
        (high @ 0xd800..0xdc00, Some(low @ 0xdc00..0xe000)) => {
            (12, 0x1_0000 + ((high & 0x3ff) << 10 | low & 0x3ff))
        }
        (code, _) => (6, code),
    };
    let Some(character) = char::from_u32(code) else {
        out[..3].copy_from_slice(&[0xed, 0x80 | (code >> 6 & 0x3f) as u8, 0x80 | (code & 0x3f) as u8]);
        return Some((read, 3));
    };
    Some((read, character.encode_utf8(out).len()))
}
