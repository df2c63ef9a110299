//! Whole studies on made-up machines, from the design to the sentence.

use fatnode_colocate::{Design, Findings, Pairing, Recommendation, Run, Setup, Subject, Timing};

/// Programs with one-letter names and 1 or 2 ranks alone. A pairing reads `xy socket`.
fn study(programs: &str, pairings: &[&str], repeats: usize, timings: impl Fn(&Run) -> Vec<Timing>) -> Findings {
    let subjects = programs.chars().map(|name| Subject { name: name.into(), ranks_alone: vec![1, 2] }).collect();
    let pairing = |text: &&str| Pairing { programs: [text[..1].into(), text[1..2].into()], layout: text[3..].into() };
    let design = Design { subjects, pairings: pairings.iter().map(pairing).collect(), repeats };
    Findings::of(&design, &design.runs().into_iter().map(|run| (run.clone(), timings(&run))).collect())
}

fn took(seconds: &[f64]) -> Vec<Timing> {
    seconds.iter().map(|&seconds| Timing { seconds, rate: None }).collect()
}

/// The advice when each pairing has these values of M1, round by round.
fn advice(programs: &str, m1: &[(&str, &[f64])]) -> String {
    let pairings: Vec<_> = m1.iter().map(|(pairing, _)| *pairing).collect();
    let findings = study(programs, &pairings, m1[0].1.len(), |run| match &run.setup {
        Setup::Alone { .. } => took(&[1.0]),
        Setup::Once(pairing) | Setup::Sustained(pairing) => {
            let text = format!("{} {}", pairing.programs.concat(), pairing.layout);
            took(&[2.0 / m1.iter().find(|(pairing, _)| *pairing == text).unwrap().1[run.round]; 2])
        }
    });
    Recommendation::of(&findings).to_string()
}

#[test]
fn m1_and_m2_agree_with_numpy() {
    let findings = study("xy", &["xy socket"], 3, |Run { round, setup }| match setup {
        // One lucky run does not make 1 rank the better count for x.
        Setup::Alone { program, ranks: 1 } if program == "x" => took(&[[15.0, 8.0, 15.0][*round]]),
        Setup::Alone { program, .. } if program == "x" => took(&[[10.0, 11.0, 9.0][*round]]),
        Setup::Alone { ranks: 1, .. } => took(&[[20.0, 20.0, 21.0][*round]]),
        Setup::Alone { .. } => took(&[26.0]),
        Setup::Sustained(_) => took(&[[16.0, 25.0], [16.0, 32.0], [15.0, 28.0]][*round]),
        Setup::Once(_) => took(&[[16.0, 22.0], [25.0, 23.0], [15.0, 24.0]][*round]),
    });
    assert_eq!(findings.alone.iter().map(|alone| alone.best).collect::<Vec<_>>(), [false, true, true, false]);
    let trial = findings.pairs[0].best();
    let found = [trial.m1.mean, trial.m1.spread.unwrap(), trial.m2.mean, trial.m2.spread.unwrap(), trial.speeds[0]];
    assert_eq!(
        found.map(|figure| format!("{figure:.6}")),
        ["1.362500", "0.142297", "1.284545", "0.170603", "0.637500"]
    );
}

#[test]
fn a_stated_rate_decides_m1_and_time_decides_m2() {
    let findings = study("x", &["xx socket"], 1, |run| match run.setup {
        Setup::Alone { ranks, .. } => vec![Timing { seconds: 10.0, rate: Some(50.0 * ranks as f64) }],
        _ => vec![Timing { seconds: 10.0, rate: Some(60.0) }; 2],
    });
    let trial = findings.pairs[0].best();
    assert_eq!(format!("{} {}", trial.m1, trial.m2), "1.20 2.00");
}

#[test]
fn the_best_layout_is_named_with_those_that_are_as_good() {
    let m1: [(_, &[_]); 3] =
        [("xy socket", &[1.1, 1.1, 1.1]), ("xy cache", &[1.35, 1.2, 1.29]), ("xy numa", &[1.29, 1.3, 1.31])];
    assert_eq!(
        advice("xy", &m1),
        "Co-locate x with y in the numa layout, which gets 30% more work done than taking turns \
         (M1 = 1.30 ± 0.02, not measurably above cache)."
    );
}

#[test]
fn two_good_pairs_beat_one_better_pair_that_leaves_the_rest_alone() {
    let m1: [(_, &[_]); 4] = [("ab l", &[1.3; 2]), ("bc l", &[1.4; 2]), ("cd l", &[1.25; 2]), ("de l", &[1.01; 2])];
    let sentence = advice("abcde", &m1);
    assert!(sentence.starts_with("Co-locate a with b") && sentence.contains("; and c with d"), "{sentence}");
    assert!(sentence.ends_with("; run e alone."), "{sentence}");
}

#[test]
fn without_a_measurable_gain_nothing_is_recommended() {
    for (m1, ending) in [([1.0, 1.2, 1.4], "so raise --repeats."), ([0.99, 1.0, 1.02], "take turns.")] {
        let sentence = advice("xy", &[("xy l", &m1)]);
        assert!(sentence.contains("no measurable difference") && sentence.ends_with(ending), "{sentence}");
    }
    assert!(advice("xy", &[("xy l", &[1.4])]).contains("one repeat cannot tell a gain from noise"));
    let loss = advice("xy", &[("xx l", &[0.9, 0.9]), ("xy l", &[0.8, 0.8])]);
    assert!(loss.starts_with("Do not co-locate: even the best pair, two copies of x, gets 10% less"), "{loss}");
}
