//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-6 * expected.abs().max(1e-3), "found {found}, expected {expected}");
}
