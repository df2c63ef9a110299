//! Arguments, replies, order, waiting and errors.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fatnode::{AnyResult, Builder, Error, Handler, Offload, Pending, Route};

use crate::rig::{Rig, assert_fails, barrier};

crate::cases![
    arguments_and_replies_keep_their_types_at_any_length,
    a_handler_knows_its_caller,
    many_calls_start_in_order_and_handlers_keep_state,
    requests_can_be_tested_and_waited_for_in_any_order,
    errors_and_panics_name_handler_and_server,
    deferred_work_leaves_the_server_free,
    a_deferred_call_always_gets_an_answer,
    hooks_run_between_calls_and_at_the_end,
    misuse_is_refused_and_does_no_harm,
    requests_and_buffers_outlive_the_client,
    statistics_count_calls_bytes_and_time,
];

const BRIEFLY: Duration = Duration::from_millis(5);

fn arguments_and_replies_keep_their_types_at_any_length(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let swap = setup.register("swap", |(number, text): (Option<f64>, String), _| Ok((text.to_uppercase(), number)));
    rig.run(setup, |client| {
        for len in (0..130).chain([1 << 20]) {
            let reply = client.start(&swap, &(Some(-0.5), "a".repeat(len)), ())?.wait()?;
            assert!(reply == ("A".repeat(len), Some(-0.5)), "length {len}");
        }
        Ok(())
    })
}

fn a_handler_knows_its_caller(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let who = setup.register("who", |(): (), call| Ok((call.client(), call.server())));
    rig.run(setup, |client| {
        assert_eq!(client.start(&who, &(), ())?.wait()?, (rig.rank(), client.home_server()));
        Ok(())
    })
}

fn many_calls_start_in_order_and_handlers_keep_state(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let mut last_by_client = HashMap::new();
    let previous =
        setup.register("previous", move |number: u32, call| Ok(last_by_client.insert(call.client(), number)));
    rig.run(setup, |client| {
        // More than a ring holds, and more than may be in flight. Every other request is dropped.
        let requests: Vec<_> =
            (0..10_000).map(|number| client.start(&previous, &number, ()).unwrap()).skip(1).step_by(2).collect();
        assert!(fatnode::wait_all(requests)?.into_iter().eq((0..10_000).step_by(2).map(Some)));
        Ok(())
    })
}

/// `hold(n)` is answered, with `n`, only once its client calls `release(n)`.
pub fn hold_and_release(setup: &mut Builder) -> (Handler<u32, u32>, Handler<u32, ()>) {
    let held = Arc::new(Mutex::new(HashMap::new()));
    let holding = held.clone();
    let hold = setup.register_deferred("hold", move |key: u32, call: Pending<u32>| {
        holding.lock().unwrap().insert((call.client(), key), call);
        Ok(())
    });
    let release = setup.register("release", move |key: u32, call| {
        held.lock().unwrap().remove(&(call.client(), key)).ok_or("not held")?.reply(Ok(key));
        Ok(())
    });
    (hold, release)
}

fn requests_can_be_tested_and_waited_for_in_any_order(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let (hold, release) = hold_and_release(&mut setup);
    rig.run(setup, |client| {
        let mut requests =
            [10, 11, 12].map(|key| client.start(&hold, &key, ()).unwrap()).into_iter().collect::<Vec<_>>();
        assert!(!requests[0].test() && !requests[0].wait_for(BRIEFLY));
        assert_eq!(fatnode::wait_any_for(&requests, BRIEFLY), None);
        client.start(&release, &11, ())?;
        assert_eq!(fatnode::wait_any(&mut requests), Some((1, Ok(11))));
        client.start(&release, &12, ())?;
        while !requests[1].test() {
            std::thread::yield_now();
        }
        assert!(!fatnode::wait_all_for(&requests, BRIEFLY));
        client.start(&release, &10, ())?;
        assert!(fatnode::wait_all_for(&requests, Duration::from_secs(30)));
        assert_eq!(fatnode::wait_all(requests.drain(..))?, [10, 12]);
        assert_eq!(fatnode::wait_any(&mut requests), None);
        Ok(())
    })
}

fn errors_and_panics_name_handler_and_server(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let own_rank = rig.rank();
    let parse = setup.register("parse", move |text: String, _| {
        assert!(text != "panic", "as requested");
        Ok((text.parse::<u8>()?, own_rank))
    });
    rig.run(setup, |client| {
        let start = |text: &str| client.start(&parse, &text.into(), ()).unwrap();
        let (_, server) = start("1").wait()?;
        let failure = |message: &str| Err(Error::Handler { handler: "parse".into(), server, message: message.into() });
        assert_eq!(start("x").wait(), failure("invalid digit found in string"));
        assert_eq!(start("panic").wait(), failure("panicked: as requested"));
        assert_fails(fatnode::wait_all(["1", "256", "2", ""].map(start)), &["2 calls failed", "too large"]);
        assert_eq!(start("7").wait()?.0, 7);
        Ok(())
    })
}

fn deferred_work_leaves_the_server_free(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let gate = rig.gate("work");
    let for_worker = gate.clone();
    let sum = setup.register_deferred("sum", move |(): (), call| {
        let gate = for_worker.clone();
        call.defer(move |call| {
            gate.pass();
            Ok(call.input::<u64>(0)?.iter().sum::<u64>())
        });
        Ok(())
    });
    let ping = setup.register("ping", |(): (), _| Ok(()));
    rig.run(setup, |client| {
        let slow = client.start(&sum, &(), &[1u64, 2, 3][..])?;
        client.start(&ping, &(), ())?.wait()?;
        assert!(!slow.test());
        barrier(&client.comm());
        gate.open();
        assert_eq!(slow.wait()?, 6);
        Ok(())
    })
}

fn a_deferred_call_always_gets_an_answer(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let flawed = setup.register_deferred("flawed", |flaw: u8, call: Pending<()>| {
        match flaw {
            0 => drop(call),
            1 => return Err("refused at once".into()),
            2 => panic!("before deferring"),
            3 => call.defer(|_| Err("refused later".into())),
            _ => call.defer(|_| panic!("on the worker")),
        }
        Ok(())
    });
    rig.run(setup, |client| {
        for (flaw, words) in
            (0..).zip(["without a reply", "refused at once", "before deferring", "refused later", "on the worker"])
        {
            assert_fails(client.start(&flawed, &flaw, ())?.wait(), &["`flawed`", words]);
        }
        Ok(())
    })
}

fn hooks_run_between_calls_and_at_the_end(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let (parked, waiting) = std::sync::mpsc::channel();
    let park = setup
        .register_deferred("park", move |(): (), call: Pending<bool>| Ok(parked.send(call).map_err(|_| "no hook")?));
    setup.on_poll(move || Ok(waiting.try_iter().map(|call| call.reply(Ok(true))).count() > 0));
    let finished = rig.gate(rig.rank());
    let for_hook = finished.clone();
    setup.on_finish(move || {
        for_hook.open();
        Ok(())
    });
    let mut serves = true;
    rig.run(setup, |client| {
        assert!(client.start(&park, &(), ())?.wait()? && !finished.is_open());
        // A private server ends with MPI.
        serves = !rig.has_server_ranks(client) && !rig.has_private_servers(client);
        Ok(())
    })?;
    if serves {
        finished.pass();
    }
    Ok(())
}

fn misuse_is_refused_and_does_no_harm(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let first = setup.register("first", |(): (), call| Ok(call.input::<f64>(0)?[0]));
    let twice = setup.register("twice", |(): (), call| Ok(call.output::<u8>(0)?.len() + call.output::<u8>(0)?.len()));
    let together = setup.register_collective("together", |_: Vec<((), Pending<()>)>, _| Ok(()));
    let foreign = Offload::builder().register("foreign", |(): (), _| Ok(()));
    rig.run(setup, |client| {
        assert_fails(client.start(&foreign, &(), ()), &["another builder"]);
        assert_fails(client.start(&first.to(Route::Server(client.servers())), &(), ()), &["there is no server"]);
        assert_fails(client.start(&together.to(Route::LeastBusy), &(), ()), &["`together` is collective"]);
        assert_fails(client.start(&first, &(), ())?.wait(), &["no input 0"]);
        assert_fails(client.start(&first, &(), &[1f32, 2.0][..])?.wait(), &["cannot be used as `f64`"]);
        assert_fails(client.start(&twice, &(), fatnode::Segment::fill(client.buffer::<u8>(1)?))?.wait(), &["twice"]);
        assert_eq!(client.start(&first, &(), &[2.5][..])?.wait()?, 2.5);
        Ok(())
    })
}

fn requests_and_buffers_outlive_the_client(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let double = setup.register("double", |number: i32, _| Ok(2 * number));
    let mut kept = None;
    rig.run(setup, |client| {
        let mut buffer = client.buffer(3)?;
        buffer.fill(9u8);
        kept = Some((client.start(&double, &21, ())?, buffer, fatnode::Caller::clone(client)));
        Ok(())
    })?;
    if let Some((request, buffer, caller)) = kept {
        assert_eq!((request.wait()?, &buffer[..]), (42, &[9; 3][..]));
        assert_fails(caller.start(&double, &1, ()), &["has finished"]);
    }
    Ok(())
}

fn statistics_count_calls_bytes_and_time(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let nap = setup.register("nap", |(): (), _| {
        std::thread::sleep(4 * BRIEFLY);
        Ok(())
    });
    rig.run(setup, |client| {
        client.start(&nap, &(), &vec![0u16; 500])?.wait()?;
        client.start(&nap, &(), fatnode::Segment::fill(client.buffer::<u8>(30)?))?.wait()?;
        let stats = client.stats();
        assert_eq!((stats.calls, stats.bytes_sent, stats.bytes_received), (2, 1000, 30));
        assert!(stats.server_busy >= 7 * BRIEFLY, "{stats:?}");
        assert!(!stats.stalls.hand_off.is_zero() && stats.stalls.pool_full.is_zero(), "{stats:?}");
        Ok(())
    })
}
