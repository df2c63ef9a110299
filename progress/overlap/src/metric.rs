//! From timings to a percentage.

/// How much of a communication was hidden behind a computation. Times are medians, in seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Overlap {
    /// C: the computation alone, with no engine.
    pub compute_s: f64,
    /// N: the communication alone, with no engine.
    pub network_s: f64,
    /// T: both together.
    pub total_s: f64,
    /// 100 · (C + N − T) / min(C, N). It is negative if doing both together takes longer than one after the other.
    pub percent: f64,
    /// The percentages for the upper and the lower quartile of T.
    pub spread: [f64; 2],
}

impl Overlap {
    /// From repeated timings, of which there must be at least one each.
    pub fn of(compute: &[f64], network: &[f64], total: &[f64]) -> Self {
        let (compute_s, network_s, total_s) = (quantile(compute, 0.5), quantile(network, 0.5), quantile(total, 0.5));
        let percent = |total_s: f64| 100.0 * (compute_s + network_s - total_s) / compute_s.min(network_s);
        Self {
            compute_s,
            network_s,
            total_s,
            percent: percent(total_s),
            spread: [0.75, 0.25].map(|at| percent(quantile(total, at))),
        }
    }
}

pub fn quantile(values: &[f64], at: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let position = at * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shorter_of_the_two_is_what_can_be_hidden() {
        let percent = |total| Overlap::of(&[10.0], &[4.0], &[total]).percent;
        assert_eq!([14.0, 13.0, 10.0, 16.0].map(percent), [0.0, 25.0, 100.0, -50.0]);
    }

    #[test]
    fn an_outlier_moves_neither_the_figure_nor_its_spread() {
        let overlap = Overlap::of(&[8.0, 8.0, 90.0], &[7.0, 9.0], &[12.0, 10.0, 500.0, 9.0, 14.0]);
        assert_eq!((overlap.percent, overlap.spread), (50.0, [25.0, 75.0]));
    }
}
