//! The expected figures for noisy points are from NumPy's `linalg.lstsq`.

use proptest::prelude::*;

use super::*;
use crate::testing::{assert_close, seeded};

fn speeds(rows: &[(f64, f64, f64)]) -> Result<Speeds, Underdetermined> {
    let times = rows.iter().map(|&(clock, memory_speed, time)| (Machine { clock, memory_speed }, time));
    Speeds::fit(&times.collect::<Vec<_>>())
}

#[track_caller]
fn assert_fitted(found: Fitted, value: f64, error: f64) {
    assert_close(found.value, value);
    assert_close(found.error.unwrap(), error);
}

#[test]
fn speeds_and_their_errors_agree_with_numpy() {
    let rows =
        [(2.0, 2400.0, 101.0), (2.5, 3200.0, 77.0), (3.0, 2400.0, 83.5), (3.5, 4800.0, 54.0), (2.2, 4800.0, 72.0)];
    let found = speeds(&rows).unwrap();
    assert_fitted(found.a, 104.311827, 2.64161263);
    assert_fitted(found.b, 116313.605, 3259.20698);
    assert_close(found.misfit.unwrap(), 0.00696981527);
}

#[test]
fn the_serial_fraction_and_its_error_agree_with_numpy() {
    let found = Amdahl::fit(&[(1, 101.0), (2, 54.0), (4, 33.5), (8, 20.5), (16, 16.0)]).unwrap();
    assert_close(found.parallel_s.value, 90.75268817);
    assert_fitted(found.serial_fraction, 0.0977604362, 0.00742065624);
    assert_close(found.misfit.unwrap(), 0.026151153);
}

#[test]
fn two_points_claim_no_error() {
    // 60/2 + 40000/2000 and 60/3 + 40000/4000.
    let found = speeds(&[(2.0, 2000.0, 50.0), (3.0, 4000.0, 30.0)]).unwrap();
    assert_close(found.memory_share, 30.0 / 80.0);
    assert_eq!((found.a.error, found.b.error, found.misfit), (None, None, None));
}

#[test]
fn points_that_cannot_separate_the_terms_are_refused() {
    assert!(speeds(&[(2.0, 2000.0, 50.0), (3.0, 3000.0, 35.0), (4.0, 4000.0, 24.0)]).is_err());
    assert!(Amdahl::fit(&[(4, 10.0), (4, 11.0)]).is_err());
    assert!(Amdahl::fit(&[]).is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_exact_law_is_recovered_at_any_scale(serial in 0.01..100.0, parallel in 1.0..1e5, least in 1..100_000_usize) {
        let times = [least, 2 * least, 5 * least].map(|ranks| (ranks, serial + parallel / ranks as f64));
        assert_close(Amdahl::fit(&times).unwrap().serial_fraction.value, serial / (serial + parallel));
    }
}
