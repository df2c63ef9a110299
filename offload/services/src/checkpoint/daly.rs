//! How often to checkpoint, after Daly (2006). All times are in seconds.

/// What checkpoints and failures cost a job.
#[derive(Debug, Clone, Copy)]
pub struct Costs {
    /// The time for which one checkpoint holds the program up.
    pub checkpoint: f64,
    /// The time from a failure until the program computes again.
    pub restart: f64,
    /// The mean time between failures.
    pub mtbf: f64,
}

impl Costs {
    /// The best time to compute between two checkpoints.
    pub fn interval(self) -> f64 {
        let (cost, mtbf) = (self.checkpoint, self.mtbf);
        if cost >= 2.0 * mtbf {
            return mtbf;
        }
        (2.0 * cost * mtbf).sqrt() * (1.0 + (cost / (2.0 * mtbf)).sqrt() / 3.0 + cost / (18.0 * mtbf)) - cost
    }

    /// The share of the wall time that is useful work, with this interval.
    pub fn efficiency(self, interval: f64) -> f64 {
        let Self { checkpoint, restart, mtbf } = self;
        interval / (mtbf * (restart / mtbf).exp() * ((interval + checkpoint) / mtbf).exp_m1())
    }

    /// The longest interval that loses no more than this share of the wall time, if any does.
    pub fn longest_within(self, loss: f64) -> Option<f64> {
        let is_within = |interval| self.efficiency(interval) >= 1.0 - loss;
        // Efficiency only falls beyond the best interval, and is nil after a thousand failures.
        let (mut within, mut beyond) = (self.interval(), 1000.0 * self.mtbf);
        for _ in 0..100 {
            let middle = within.midpoint(beyond);
            *(if is_within(middle) { &mut within } else { &mut beyond }) = middle;
        }
        is_within(within).then_some(within)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COSTS: Costs = Costs { checkpoint: 60.0, restart: 0.0, mtbf: 3600.0 };

    #[test]
    fn dalys_interval_is_the_most_efficient() {
        let best = COSTS.interval();
        assert!((best - 617.88).abs() < 0.01, "{best}");
        assert!([0.98, 1.02].iter().all(|factor| COSTS.efficiency(best * factor) < COSTS.efficiency(best)));
        assert_eq!(Costs { checkpoint: 7200.0, ..COSTS }.interval(), 3600.0);
    }

    #[test]
    fn the_longest_interval_uses_up_the_loss() {
        let longest = COSTS.longest_within(0.25).unwrap();
        assert!(longest > COSTS.interval() && (COSTS.efficiency(longest) - 0.75).abs() < 1e-9);
        assert_eq!(COSTS.longest_within(0.05), None);
    }
}
