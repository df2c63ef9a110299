//! Lengths of time as people type them, and the time of day.

use std::time::{Duration, SystemTime};

/// The time of day.
pub fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Reads `90` (seconds), `1h 30min`, `1.5H`, `01:30:00` or `2-12:00:00`, and `30:00` as minutes, as Slurm does.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let spelled = || humantime::parse_duration(&text.to_ascii_lowercase()).ok();
    seconds.or_else(|| clock(text)).or_else(spelled).ok_or_else(|| "expected a time such as 90s, 2h or 01:30:00".into())
}

fn clock(text: &str) -> Option<Duration> {
    let fields: Vec<u32> = text.split(['-', ':']).map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let units: &[u64] = match (text.split(':').next()?.matches('-').count(), text.matches(':').count()) {
        (0, 1) => &[60, 1],
        (0, 2) => &[3600, 60, 1],
        (1, 0..=2) => &[86_400, 3600, 60, 1],
        _ => return None,
    };
    let seconds = fields.iter().zip(units).map(|(&field, unit)| u64::from(field) * unit).sum();
    (!text.split_once(':').is_some_and(|(_, rest)| rest.contains('-'))).then(|| Duration::from_secs(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_time_means_the_same() {
        for text in ["5400", "90m", "90M", "1h 30min", "1.5H", " 01:30:00\r\n", "90:00", "0-01:30", "0-1:30:00"] {
            assert_eq!(parse(text), Ok(Duration::from_secs(5400)), "{text:?}");
        }
        assert_eq!(parse("2-12"), Ok(Duration::from_secs(60 * 3600)));
        for text in ["", "-5", "soon", "1:2:3:4", "1:2-3", "1-2-3", "inf", "UNLIMITED", "NOT_SET"] {
            assert!(parse(text).is_err(), "{text:?}");
        }
    }
}
