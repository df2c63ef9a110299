//! Counts visits to random places of a large table. The counts must add up to the places that were drawn.

use mpi::topology::SimpleCommunicator;

use super::Kernel;

const PLACE_BITS: u32 = 23;
const UPDATES_PER_STEP: usize = 1 << 14;

pub struct Updates {
    /// Each count starts at 1, which also touches the memory before the clock starts.
    counts: Vec<u64>,
    random: u64,
    sum_of_places: u64,
}

impl Updates {
    fn fresh() -> Self {
        Self { counts: vec![1; 1 << PLACE_BITS], random: 0, sum_of_places: 0 }
    }

    fn visit(&mut self) {
        for _ in 0..UPDATES_PER_STEP {
            // Knuth's MMIX generator, whose high bits are the random ones.
            self.random = self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let place = self.random >> (u64::BITS - PLACE_BITS);
            self.counts[place as usize] += 1;
            self.sum_of_places = self.sum_of_places.wrapping_add(place);
        }
    }
}

impl Kernel for Updates {
    const STEPS_PER_UNIT: f64 = 8000.0;
    const RATE: &str = "billion updates/s";

    fn new(_: &SimpleCommunicator) -> Self {
        Self::fresh()
    }

    fn step(&mut self, _: &SimpleCommunicator) {
        self.visit();
    }

    fn amount(&self) -> usize {
        UPDATES_PER_STEP
    }

    fn is_right_after(&self, steps: u64) -> bool {
        let visits = self.counts.iter().map(|count| count.wrapping_sub(1));
        let places = visits.clone().zip(0..).map(|(visits, place)| visits.wrapping_mul(place));
        visits.fold(0, u64::wrapping_add) == steps * UPDATES_PER_STEP as u64
            && places.fold(0, u64::wrapping_add) == self.sum_of_places
    }
}

#[test]
fn a_lost_or_misplaced_update_fails_the_check() {
    let mut updates = Updates::fresh();
    updates.visit();
    assert!(updates.is_right_after(1));
    updates.counts[0] -= 1;
    assert!(!updates.is_right_after(1));
    updates.counts[1] += 1;
    assert!(!updates.is_right_after(1));
}
