//! Which programs to put together, and in which layout.

use std::fmt;

use crate::{Effect, Findings, Pair};

/// The most programs in a study. Its runs grow with the square of their number, and the search for the best
/// pairing with a power of two.
pub const MAX_PROGRAMS: usize = 16;

/// A gain of this size is one that nobody would want to miss.
const WIDE_SPREAD: f64 = 0.1;

/// The advice that follows from a study. It displays as a sentence.
#[derive(Debug)]
pub struct Recommendation<'a> {
    /// The pairs with a measurable gain that get the most work done, with no program in two of them.
    pub pairs: Vec<&'a Pair>,
    /// The programs that are in none of them.
    pub apart: Vec<&'a str>,
    /// The pair with the highest M1, gain or not.
    pub highest: Option<&'a Pair>,
}

impl<'a> Recommendation<'a> {
    /// For at most [`MAX_PROGRAMS`] programs.
    pub fn of(findings: &'a Findings) -> Self {
        let names: Vec<_> = findings.alone.iter().filter(|alone| alone.best).map(|alone| alone.name.as_str()).collect();
        let members = |pair: &Pair| {
            let positions = names.iter().enumerate().filter(|(_, name)| pair.programs.iter().any(|own| own == *name));
            positions.map(|(position, _)| 1 << position).sum::<usize>()
        };
        let gaining: Vec<_> = findings.pairs.iter().filter(|pair| pair.best().m1.effect() == Effect::Gain).collect();
        let gains = gaining.iter().map(|pair| (members(pair), pair.best().m1.mean - 1.0));
        let mut pairs: Vec<_> = best_matching(names.len(), &gains.collect::<Vec<_>>()).map(|at| gaining[at]).collect();
        let by_m1 = |a: &&Pair, b: &&Pair| b.best().m1.mean.total_cmp(&a.best().m1.mean);
        pairs.sort_by(by_m1);
        let apart = names.iter().filter(|name| !pairs.iter().flat_map(|pair| &pair.programs).any(|own| own == *name));
        Self { apart: apart.copied().collect(), pairs, highest: findings.pairs.iter().min_by(by_m1) }
    }
}

/// The positions of those `candidates` that gain the most, with no program in two. A candidate is a set of
/// programs, as bits, and what each of them gains.
fn best_matching(programs: usize, candidates: &[(usize, f64)]) -> impl Iterator<Item = usize> {
    let mut best = vec![(0.0, Vec::new()); 1 << programs];
    for set in 1..best.len() {
        // The set's first program either stays alone or is in one of the candidates.
        let first = 1 << set.trailing_zeros();
        best[set] = best[set ^ first].clone();
        for (position, &(members, gain)) in candidates.iter().enumerate() {
            if members & first != 0 && members & !set == 0 {
                let (others_gain, others) = &best[set ^ members];
                let total = others_gain + gain * f64::from(members.count_ones());
                if total > best[set].0 {
                    best[set] = (total, [others.as_slice(), &[position]].concat());
                }
            }
        }
    }
    best.pop().unwrap_or_default().1.into_iter()
}

impl fmt::Display for Recommendation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(highest) = self.highest else { return f.write_str("No pair was measured.") };
        if !self.pairs.is_empty() {
            let pairs: Vec<_> = self.pairs.iter().map(|pair| advice(pair)).collect();
            let apart =
                if self.apart.is_empty() { String::new() } else { format!("; run {} alone", self.apart.join(", ")) };
            return write!(f, "Co-locate {}{apart}.", pairs.join("; and "));
        }
        let (who, m1) = (names(highest), highest.best().m1);
        match m1.effect() {
            Effect::Unknown => write!(
                f,
                "The best pair was {who} in the {} layout (M1 = {m1}), but one repeat cannot tell a gain from noise; \
                 raise --repeats.",
                highest.best().layout
            ),
            Effect::Loss => write!(
                f,
                "Do not co-locate: even the best pair, {who}, gets {:.0}% less work done than taking turns (M1 = {m1}).",
                100.0 * (1.0 - m1.mean)
            ),
            _ => {
                let is_noisy = m1.spread.is_some_and(|spread| spread > WIDE_SPREAD);
                let advice = if is_noisy {
                    "a gain could hide in so wide a spread, so raise --repeats"
                } else {
                    "let the programs take turns"
                };
                write!(
                    f,
                    "Co-location makes no measurable difference, even for the best pair, {who} (M1 = {m1}); {advice}."
                )
            }
        }
    }
}

fn names(Pair { programs: [a, b], .. }: &Pair) -> String {
    if a == b { format!("two copies of {a}") } else { format!("{a} with {b}") }
}

fn advice(pair: &Pair) -> String {
    let best = pair.best();
    let as_good = pair.trials[1..].iter().filter(|other| best.against(other).effect() != Effect::Gain);
    let as_good: Vec<_> = as_good.map(|trial| trial.layout.as_str()).collect();
    let aside =
        if as_good.is_empty() { String::new() } else { format!(", not measurably above {}", as_good.join(" or ")) };
    format!(
        "{} in the {} layout, which gets {:.0}% more work done than taking turns (M1 = {}{aside})",
        names(pair),
        best.layout,
        100.0 * (best.m1.mean - 1.0),
        best.m1
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{assert_close, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_choice_of_pairs_gains_more(pairs in prop::collection::vec((0..6_u32, 0..6_u32, 0.01..1.0), 0..9)) {
            let candidates: Vec<(usize, f64)> = pairs.iter().map(|&(a, b, gain)| (1 << a | 1 << b, gain)).collect();
            let total = |chosen: Vec<usize>| {
                chosen.iter().map(|&at| candidates[at]).try_fold((0, 0.0), |(taken, total), (members, gain)| {
                    (taken & members == 0).then(|| (taken | members, total + gain * f64::from(members.count_ones())))
                })
            };
            let choices = (0..1 << pairs.len()).map(|bits| (0..pairs.len()).filter(|at| bits >> at & 1 == 1).collect());
            let most = choices.filter_map(total).map(|(_, total)| total).fold(0.0, f64::max);
            assert_close(total(best_matching(6, &candidates).collect()).expect("no program is in two pairs").1, most);
        }
    }
}
