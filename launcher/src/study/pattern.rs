//! Taking a program's time or speed from its output.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, bail};
use fatnode_colocate::Timing;
use regex::Regex;

/// A regular expression whose one group is a figure.
#[derive(Debug, Clone)]
pub struct Pattern(Regex);

/// How a program is timed.
#[derive(Debug, Clone, Default)]
pub enum Gauge {
    #[default]
    WallTime,
    Time(Pattern),
    Rate(Pattern),
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        const EXAMPLE: &str = r"as in 'Loop time of (\S+)'";
        let regex = Regex::new(text).map_err(|error| {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("{reason}; expected a regular expression, {EXAMPLE}")
        })?;
        match regex.captures_len() {
            2 => Ok(Self(regex)),
            _ => {
                Err(format!("expected one pair of parentheses, around the figure, {EXAMPLE}; other groups start `(?:`"))
            }
        }
    }

    /// The figure in the last matching line of the first of `logs` that has one.
    fn figure(&self, logs: [&Path; 2]) -> Result<f64> {
        for log in logs {
            let Some(text) = self.last_in(log).with_context(|| format!("cannot read {}", log.display()))? else {
                continue;
            };
            return number(&text).with_context(|| {
                format!(
                    "the pattern '{}' took `{text}` from {}, which is no number above 0; correct it",
                    self.0,
                    log.display()
                )
            });
        }
        bail!("the pattern '{}' matches no line of {} or {}; correct it", self.0, logs[0].display(), logs[1].display())
    }

    fn last_in(&self, log: &Path) -> Result<Option<String>> {
        let mut last = None;
        for line in BufReader::new(File::open(log)?).split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            let figure = self.0.captures(line.trim_end_matches('\r')).and_then(|groups| groups.get(1));
            last = figure.map(|figure| figure.as_str().to_owned()).or(last);
        }
        Ok(last)
    }
}

impl Gauge {
    /// `logs` are the standard output and error of a run that took `wall_s`.
    pub fn read(&self, wall_s: f64, logs: [&Path; 2]) -> Result<Timing> {
        Ok(match self {
            Self::WallTime => Timing { seconds: wall_s, rate: None },
            Self::Time(pattern) => Timing { seconds: pattern.figure(logs)?, rate: None },
            Self::Rate(pattern) => Timing { seconds: wall_s, rate: Some(pattern.figure(logs)?) },
        })
    }

    pub fn describe(&self) -> String {
        match self {
            Self::WallTime => "wall time".to_owned(),
            Self::Time(pattern) => format!("time from '{}'", pattern.0),
            Self::Rate(pattern) => format!("rate from '{}'", pattern.0),
        }
    }
}

/// A number as C or Fortran prints it, or a time as `1:02:03` or `250ms`.
fn number(text: &str) -> Option<f64> {
    let text = text.trim().trim_end_matches([',', '.', ';']);
    let plain = |text: &str| text.replace(['D', 'd'], "e").parse::<f64>().ok();
    let on_a_clock = text.split(':').try_fold(0.0, |sum, part| Some(60.0 * sum + plain(part)?));
    let with_units = || humantime::parse_duration(text).ok().map(|time| time.as_secs_f64());
    on_a_clock.or_else(with_units).filter(|&number| number > 0.0 && number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_read_as_programs_print_them() {
        for text in
            ["90", " 90.000 ", "9e1", "0.9D+02", "0:01:30", "1:30.0", "90s", "90.0 s", "1m30s", "90000ms", "90.0,"]
        {
            assert_eq!(number(text), Some(90.0), "{text}");
        }
        for text in ["", "0", "-1", "nan", "inf", "1,234", "*****"] {
            assert_eq!(number(text), None, "{text}");
        }
    }

    #[test]
    fn the_last_match_counts_and_standard_error_is_the_fallback() {
        let directory = tempfile::tempdir().unwrap();
        let [out, err] = ["out", "err"].map(|name| directory.path().join(name));
        std::fs::write(&out, b"took 1\n\xff\xfe\ntook 2\r\nbye").unwrap();
        std::fs::write(&err, "took 3\nspeed 4").unwrap();
        let figure = |pattern| Pattern::parse(pattern).unwrap().figure([&out, &err]).ok();
        assert_eq!(
            [r"^took (\d)$", r"speed (\d)", r"(bye)", r"gone (\d)"].map(figure),
            [Some(2.0), Some(4.0), None, None]
        );
    }
}
