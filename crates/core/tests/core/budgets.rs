//! Copies are charged for exactly as long as they live.

use bytes::Bytes;
use sidewire_core::budget::{Budget, Buffer, Excess, from_heap};
use sidewire_core::wire::document::Collector;

const MIB: usize = 1 << 20;

fn copy(budget: &Budget, size: usize) -> Result<Bytes, Excess> {
    let mut buffer = Buffer::new(budget);
    buffer.reserve(size)?;
    buffer.push(&vec![7; size]).map(|()| buffer.freeze())
}

#[test]
fn the_smallest_slice_keeps_its_whole_buffer_charged() {
    let budget = Budget::new(3 * MIB, from_heap);
    let slice = copy(&budget, 2 * MIB).unwrap().slice(..1);
    assert_eq!((budget.used(), copy(&budget, 2 * MIB)), (2 * MIB, Err(Excess::Memory)));
    drop(slice);
    assert_eq!(budget.used(), 0);
    assert_eq!(copy(&budget, 3 * MIB).unwrap().len(), 3 * MIB);
}

#[test]
fn a_buffer_of_unknown_size_ends_with_its_own_bytes_and_about_their_charge() {
    let budget = Budget::new(20 * MIB, from_heap);
    drop(copy(&budget, 8 * MIB));
    for size in [0, 10, 40_000, 300_000, 2 * MIB] {
        let (bytes, mut buffer) =
            (Vec::from_iter((0..size).map(|at| (at % 251) as u8)), Buffer::new(&budget));
        bytes.chunks(7000).for_each(|piece| buffer.push(piece).unwrap());
        let frozen = buffer.freeze();
        assert!(frozen == bytes && (size..=size + size / 16 + (32 << 10)).contains(&budget.used()), "{size}");
    }
}

#[test]
fn a_document_that_runs_out_of_room_gives_it_back_and_keeps_its_names() {
    let budget = Budget::new(MIB, from_heap);
    let text = format!(r#"{{"input":"{}","model":"m"}}"#, "x".repeat(2 * MIB));
    let mut collector = Collector::new(&budget, usize::MAX);
    text.as_bytes().chunks(50_000).for_each(|piece| collector.push(piece));
    assert_eq!(budget.used(), 0);
    let document = collector.finish();
    assert_eq!((document.excess, document.size), (Some(Excess::Memory), text.len()));
    assert!(document.bytes.ends_with(br#"xx","model":"m"}"#) && document.bytes.len() < 2000);
}
