//! One test, because a process has one engine.

use std::sync::mpsc;
use std::time::Duration;

use fatnode_progress_engine::{Size, Source, Traffic};

const SOON: Duration = Duration::from_secs(10);
const A_WHILE: Duration = Duration::from_millis(100);

fn threads() -> usize {
    let names = std::fs::read_dir("/proc/self/task")
        .unwrap()
        .filter_map(|task| std::fs::read(task.ok()?.path().join("comm")).ok());
    names.filter(|name| name.starts_with(b"fatnode-progres")).count()
}

#[test]
fn one_thread_polls_all_sources_from_a_ring_until_nothing_is_outstanding() {
    let (polled, polls) = mpsc::channel();
    let (report, traffic) = mpsc::channel();
    let source = Source::attach(move || {
        polled.send(()).unwrap();
        traffic.try_recv().unwrap_or(Traffic::None)
    })
    .unwrap();
    let other = Source::attach(|| Traffic::None).unwrap();
    assert!(polls.recv_timeout(A_WHILE).is_err());

    for (round, size) in (1..).zip([Size::Large, Size::Small]) {
        (0..5).for_each(|_| report.send(Traffic::Outstanding).unwrap());
        other.alarm().ring(size);
        (0..6).for_each(|_| polls.recv_timeout(SOON).unwrap());
        // It looks a few more times, and then no longer.
        assert!(std::iter::from_fn(|| polls.recv_timeout(A_WHILE).ok()).take(10).count() < 10);
        assert_eq!(source.stats().polls, 5 * round);
    }
    assert!(threads() == 1 && !source.stats().cpu.is_zero());

    drop(source);
    assert_eq!(polls.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    drop(other);
    std::thread::sleep(A_WHILE);
    assert_eq!(threads(), 0);
}
