//! Bulk data in each mode and direction.

use std::sync::Arc;

use fatnode::{AnyResult, Builder, Handler, Offload, Segment};

use crate::rig::{Gate, Rig, assert_fails, assert_same, barrier, pattern};

crate::cases![
    every_mode_delivers_every_size,
    handed_over_data_is_safe_from_what_the_client_does_next,
    outputs_come_back_in_buffers_and_in_slices,
    an_output_keeps_the_parts_that_were_written_before_it_was_asked_for,
    a_failed_call_leaves_lent_outputs_alone,
    a_call_can_have_thousands_of_segments,
    a_scope_waits_even_for_a_leaked_request,
];

const SIZES: [usize; 5] = [0, 1, 1023, 70_001, 1_300_003];

/// Checks that each input is `pattern(seed + index, _)`, after `gate` if there is one, and returns their lengths.
pub fn verifier(setup: &mut Builder, gate: Option<Gate>) -> Handler<usize, Vec<usize>> {
    setup.register("verify", move |seed: usize, call| {
        gate.iter().for_each(Gate::pass);
        let verify = |index| {
            let input = call.input::<u32>(index)?;
            assert_same(input, &pattern(seed + index, input.len()));
            Ok(input.len())
        };
        (0..call.inputs()).map(verify).collect()
    })
}

fn every_mode_delivers_every_size(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let verify = verifier(&mut setup, None);
    rig.run(setup, |client| {
        for len in SIZES {
            let seed = rig.rank() * 10;
            let mut shared = client.buffer(len)?;
            shared.copy_from_slice(&pattern(seed, len));
            let (shared, copied, lent) = (shared.freeze(), pattern(seed + 1, len), pattern(seed + 2, len));
            let counted = Arc::new(pattern(seed + 3, len));
            let segments = [
                Segment::share(&shared),
                Segment::copy(&copied),
                Segment::borrow(&lent),
                Segment::borrow_arc(counted.clone()),
            ];
            assert_eq!(client.scope(|scope| scope.start(&verify, &seed, segments)?.wait())?, [len; 4]);
            assert_eq!(Arc::strong_count(&counted), 1);
        }
        Ok(())
    })
}

/// The server does not look before the client has done its worst.
fn handed_over_data_is_safe_from_what_the_client_does_next(rig: &Rig) -> AnyResult<()> {
    const LEN: usize = 100_000;
    let mut setup = Offload::builder();
    let gate = rig.gate("look");
    let verify = verifier(&mut setup, Some(gate.clone()));
    rig.run(setup, |client| {
        let (mut shared, mut copied) = (client.buffer(LEN)?, pattern(2, LEN));
        shared.copy_from_slice(&pattern(1, LEN));
        let requests = [
            client.start(&verify, &1, &shared.freeze())?,
            client.start(&verify, &2, &copied)?,
            client.start(&verify, &3, Segment::borrow_arc(Arc::new(pattern(3, LEN))))?,
        ];
        copied.fill(0);
        let mut fresh = [client.buffer::<u32>(LEN)?, client.buffer(LEN)?];
        fresh.iter_mut().for_each(|buffer| buffer.fill(0));
        barrier(&client.comm());
        gate.open();
        assert_eq!(fatnode::wait_all(requests)?, [[LEN]; 3]);
        Ok(())
    })
}

/// Sets output 0 to the input, adds the input to output 1, and then fails if asked to.
fn mixer(setup: &mut Builder) -> Handler<bool, ()> {
    setup.register("mix", |fail: bool, call| {
        let (input, filled, updated) = (call.input::<u32>(0)?, call.output::<u32>(0)?, call.output::<u32>(1)?);
        if fail {
            return Err("as requested".into());
        }
        filled.copy_from_slice(input);
        updated.iter_mut().zip(input).for_each(|(sum, term)| *sum = sum.wrapping_add(*term));
        Ok(())
    })
}

fn outputs_come_back_in_buffers_and_in_slices(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let mix = mixer(&mut setup);
    rig.run(setup, |client| {
        for len in SIZES {
            let input = pattern(rig.rank(), len);
            let plus_one: Vec<_> = input.iter().map(|value| value.wrapping_add(1)).collect();

            let mut ones = client.buffer(len)?;
            ones.fill(1u32);
            let segments = [Segment::fill(client.buffer::<u32>(len)?), Segment::copy(&input), Segment::update(ones)];
            let ((), mut outputs) = client.start(&mix, &false, segments)?.wait_with_outputs()?;
            assert_same(&outputs.take::<u32>(1)?, &plus_one);
            assert_same(&outputs.take::<u32>(0)?, &input);
            assert_fails(outputs.take::<u32>(0), &["no buffer 0"]);

            let (mut filled, mut updated) = (vec![7u32; len], vec![1u32; len]);
            let segments =
                [Segment::borrow(&input), Segment::fill_slice(&mut filled), Segment::update_slice(&mut updated)];
            client.scope(|scope| scope.start(&mix, &false, segments)?.wait())?;
            assert_same(&filled, &input);
            assert_same(&updated, &plus_one);
        }
        Ok(())
    })
}

fn a_failed_call_leaves_lent_outputs_alone(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let mix = mixer(&mut setup);
    rig.run(setup, |client| {
        let (mut filled, mut updated) = (vec![7u32; 50_000], vec![1u32; 50_000]);
        let segments = [Segment::copy(&[0u32]), Segment::fill_slice(&mut filled), Segment::update_slice(&mut updated)];
        assert_fails(client.scope(|scope| scope.start(&mix, &true, segments)?.wait()), &["as requested"]);
        assert!(filled.iter().all(|&value| value == 7) && updated.iter().all(|&value| value == 1));
        Ok(())
    })
}

fn a_call_can_have_thousands_of_segments(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let verify = verifier(&mut setup, None);
    rig.run(setup, |client| {
        let parts: Vec<_> = (0..6000).map(|index| pattern(index, index % 9)).collect();
        let lens = client.start(&verify, &0, parts.iter().map(Segment::from).collect::<Vec<_>>())?.wait()?;
        assert!(lens.into_iter().eq(parts.iter().map(Vec::len)));
        Ok(())
    })
}

fn a_scope_waits_even_for_a_leaked_request(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let slowly = setup.register("slowly", |(): (), call| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        call.output(0)?.fill(5u8);
        Ok(())
    });
    rig.run(setup, |client| {
        let mut target = [0u8; 100];
        client.scope(|scope| scope.start(&slowly, &(), Segment::fill_slice(&mut target)).map(std::mem::forget))?;
        assert_eq!(target, [5; 100]);
        Ok(())
    })
}

fn an_output_keeps_the_parts_that_were_written_before_it_was_asked_for(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let halves = setup.register("halves", |(), call| {
        call.write_output(0, 0..2, |half| half.fill(1))?;
        call.output::<u8>(0)?[2..].fill(2);
        Ok(())
    });
    rig.run(setup, |client| {
        let mut bytes = [0u8; 4];
        client.scope(|scope| scope.start(&halves, &(), Segment::fill_slice(&mut bytes))?.wait())?;
        assert_eq!(bytes, [1, 1, 2, 2]);
        Ok(())
    })
}
