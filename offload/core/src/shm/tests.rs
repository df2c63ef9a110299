use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::ring::{HEADER, Line, PAYLOAD, Reader, STRIDE, Writer};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    /// A program that writes through a wild pointer can leave anything in its rings.
    #[test]
    fn whatever_the_lines_hold_both_ends_stop_within_one_lap(
        stamps in prop::collection::vec((prop::bool::weighted(0.9), prop_oneof![0..200u32, any::<u32>()]), HEADER + 16),
    ) {
        let line = |(place, (is_marked, left)): (usize, (bool, u32))| {
            let position = (0..16).find(|position| HEADER + (position * STRIDE % 16) as usize == place);
            let mark = position.filter(|_| is_marked).map_or(u32::MAX.into(), |position| position + 1);
            // SAFETY: a line is eight integers, the first of which is its stamp.
            unsafe { std::mem::transmute::<[u64; 8], Line>([mark << 32 | u64::from(left); 8]) }
        };
        let lines: Vec<_> = stamps.into_iter().enumerate().map(line).collect();
        let (mut writer, mut reader, mut all) = (Writer::new(&lines[..]).unwrap(), Reader::new(&lines[..]).unwrap(), Vec::new());
        prop_assert!((0..17).any(|_| !reader.read(&mut all, || ())) && all.len() <= 16 * PAYLOAD);
        prop_assert!(writer.write(&[1; 16 * PAYLOAD]).is_empty());
    }
}
