use prustsan_abi::tag;

use super::*;

const START: usize = 4096;
const LENGTH: usize = 2048;

/// A shadow for the addresses from `base` on.
fn create_shadow(geometry: Geometry, base: usize) -> Shadow {
    Shadow { geometry, offset: os::map(1 << 20).unwrap().wrapping_sub(base >> abi::SCALE) }
}

/// Checks random ranges against `model`, which says which bytes from `pointer` on are addressable.
fn assert_matches_model(
    shadow: Shadow,
    pointer: TaggedPointer,
    model: &[bool],
    random: &mut fastrand::Rng,
) {
    for _ in 0..200 {
        let offset = random.usize(..model.len());
        let limit = if random.bool() { 130 } else { LENGTH };
        let size = random.usize(1..=(model.len() - offset).min(limit));
        let invalid = model[offset..offset + size].iter().position(|is_valid| !is_valid);
        assert_eq!(
            shadow.find_first_invalid(pointer + offset, size),
            invalid.map(|invalid| pointer + offset + invalid)
        );
        assert_eq!(shadow.is_addressable(pointer + offset, size), invalid.is_none());
        if size <= shadow.geometry.max_check_size() as usize {
            assert_eq!(
                shadow.passes_inline_check(pointer + offset, size),
                invalid.is_none(),
                "{offset} {size}"
            );
        }
    }
}

#[test]
fn object_of_any_size_has_exact_bounds() {
    let mut random = fastrand::Rng::with_seed(1);
    for (geometry, base, tag) in
        [(Geometry::UNTAGGED, 0, 0), (Geometry::TAGGED, tag::ALIASES as usize, 7)]
    {
        let (shadow, address) = (create_shadow(geometry, base), base + START);
        let pointer = TaggedPointer::new(address, tag);
        for (size, as_block) in (0..1100).flat_map(|size| [(size, false), (size, true)]) {
            shadow.fill(address - 64..address + LENGTH, 0, Poison::HeapRedzone as u8);
            if as_block {
                unsafe { shadow.mark_block(address, tag, size) }
            } else {
                shadow.mark_object(pointer, size)
            }
            let model: Vec<_> =
                (0..size + 128).map(|offset| (64..64 + size).contains(&offset)).collect();
            assert_matches_model(
                shadow,
                TaggedPointer::new(address - 64, tag),
                &model,
                &mut random,
            );
            let offset = random.usize(..=size);
            assert_eq!(shadow.find_extent(pointer + offset, LENGTH), size - offset);
            assert_eq!(shadow.find_extent(TaggedPointer::new(address - 1, tag), LENGTH), 0);
            assert!(size < 300 || shadow.find_extent(pointer, 100) == 0);
            if tag != 0 && size > 0 {
                assert!(!shadow.is_addressable(TaggedPointer::new(address, tag + 1), size));
            }
        }
    }
}

#[test]
fn poisoning_keeps_every_cell_exact() {
    let mut random = fastrand::Rng::with_seed(2);
    let shadow = create_shadow(Geometry::UNTAGGED, 0);
    let mut model = [true; LENGTH];
    for _ in 0..2000 {
        let start = random.usize(..LENGTH - 600);
        let max_size = if random.bool() { 20 } else { 400 };
        let end = start + random.usize(1..max_size);
        if random.bool() {
            shadow.unpoison(START + start..START + end);
            model[start / 8 * 8..end].fill(true);
        } else {
            shadow.poison(START + start..START + end, Poison::ByUser);
            let end = if !end.is_multiple_of(8) && model[end] { end / 8 * 8 } else { end };
            model[start..end.max(start)].fill(false);
        }
        assert_matches_model(shadow, TaggedPointer::untagged(START), &model, &mut random);
    }
}

#[test]
fn addresses_without_cells_are_never_accessed() {
    let shadow = create_shadow(Geometry::UNTAGGED, 0);
    for address in [ADDRESS_LIMIT, usize::MAX - 4095] {
        let pointer = TaggedPointer::from_bits(address);
        shadow.fill(address..address + 64, 0, 0);
        shadow.mark_object(pointer, 64);
        shadow.clear(pointer, 64);
        assert!(!shadow.passes_inline_check(pointer, 1) && !shadow.is_addressable(pointer, 1));
        assert_eq!(shadow.read_extent(address), 0);
    }
}
