//! Moves more than 4 GiB in each direction, with a mark in every megabyte.

use fatnode::{Offload, Role, Segment};

const LEN: usize = (4 << 30) / 8 + 1001;

fn marks() -> impl Iterator<Item = usize> {
    (0..LEN).step_by(131_071).chain([LEN - 1])
}

fn main() {
    fatnode::with_mpi(|world| {
        let mut setup = Offload::builder();
        setup.buffer(5 << 30);
        let negate = setup.register("negate", |(): (), call| {
            let values = call.output::<i64>(0)?;
            marks().for_each(|i| values[i] = -values[i]);
            Ok(values.len())
        });
        let Role::Client(client) = setup.split(world)? else { return Ok(()) };
        let mark = |values: &mut [i64]| marks().for_each(|i| values[i] = i as i64);
        let is_negated = |values: &[i64]| marks().all(|i| values[i] == -(i as i64));
        if std::env::args().any(|argument| argument == "pool") {
            let mut buffer = client.buffer(LEN)?;
            mark(&mut buffer);
            let (len, mut outputs) = client.start(&negate, &(), Segment::update(buffer))?.wait_with_outputs()?;
            assert!(len == LEN && is_negated(&outputs.take(0)?));
        } else {
            let mut values = vec![0; LEN];
            mark(&mut values);
            let len = client.scope(|scope| scope.start(&negate, &(), Segment::update_slice(&mut values))?.wait())?;
            assert!(len == LEN && is_negated(&values));
        }
        println!("moved {} bytes", client.finish()?.bytes_received);
        Ok(())
    });
}
