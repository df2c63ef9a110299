//! Clock and memory speeds, as people type them.

use anyhow::Result;
use itertools::Itertools;

use crate::error::usage;
use crate::report::counted;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Speed {
    value: f64,
    /// Empty if the user named none.
    unit: &'static str,
}

/// In GHz. A bare number from 100 up is in MHz.
pub fn clock(text: &str) -> Result<Speed, &'static str> {
    let value = match split(text).as_ref().map(|(value, unit)| (*value, unit.as_str())) {
        Some((value, "mhz" | "m") | (value @ 100.0.., "")) => value / 1e3,
        Some((value, "ghz" | "g" | "")) => value,
        _ => return Err("expected a clock speed, such as 2.4GHz or 2400MHz"),
    };
    Ok(Speed { value, unit: "GHz" })
}

/// A memory clock, a transfer rate or a bandwidth. Any will do, as long as all machines have the same.
pub fn memory(text: &str) -> Result<Speed, &'static str> {
    let module = text.split_once('-').filter(|(kind, _)| kind.to_lowercase().contains("ddr"));
    let text = module.map_or_else(|| text.to_owned(), |(_, rate)| format!("{rate} MT/s"));
    let (value, unit) = match split(&text).as_ref().map(|(value, unit)| (*value, unit.as_str())) {
        Some((value, "")) => (value, ""),
        Some((value, "mt/s" | "mts")) => (value, "MT/s"),
        Some((value, "gt/s")) => (value * 1e3, "MT/s"),
        Some((value, "mhz")) => (value, "MHz"),
        Some((value, "ghz")) => (value * 1e3, "MHz"),
        Some((value, "mb/s")) => (value / 1e3, "GB/s"),
        Some((value, "gb/s")) => (value, "GB/s"),
        Some((value, "tb/s")) => (value * 1e3, "GB/s"),
        _ => return Err("expected a memory speed, such as 3200, 3200MT/s, DDR4-3200 or 205GB/s"),
    };
    Ok(Speed { value, unit })
}

/// A positive number, and its unit in lower case.
fn split(text: &str) -> Option<(f64, String)> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    Some((number.trim().parse().ok().filter(|&value| value > 0.0)?, unit.trim().to_lowercase()))
}

/// The values of `option` for `count` directories. A single value holds for all.
pub fn one_each(option: &str, speeds: &[Speed], count: usize) -> Result<Vec<f64>> {
    if speeds.len() != count && speeds.len() != 1 {
        return Err(usage(format!(
            "{option} has {} for {}; give one for each, or one for all, with a point for decimals",
            counted(speeds.len(), "value"),
            counted(count, "result")
        )));
    }
    if !speeds.iter().map(|speed| speed.unit).all_equal() {
        return Err(usage(format!("{option} mixes units that cannot be compared; write the same unit for all")));
    }
    Ok(speeds.iter().map(|speed| speed.value).cycle().take(count).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_speed_means_the_same() {
        for text in ["2.5", "2.5GHz", " 2.50 ghz ", "2500", "2500MHz", "2500 MHz"] {
            assert_eq!(clock(text), Ok(Speed { value: 2.5, unit: "GHz" }), "{text}");
        }
        for text in ["3200MT/s", "3200 mt/s", "DDR4-3200", "3.2GT/s"] {
            assert_eq!(memory(text), Ok(Speed { value: 3200.0, unit: "MT/s" }), "{text}");
        }
        assert!(["", "0", "-2", "fast", "inf", "2.4 knots"].iter().all(|text| clock(text).or(memory(text)).is_err()));
    }

    #[test]
    fn a_memory_clock_is_not_compared_with_a_transfer_rate() {
        assert!(one_each("--memory-speed", &["1600MHz", "3200MT/s"].map(|text| memory(text).unwrap()), 2).is_err());
    }
}
