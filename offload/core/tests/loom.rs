//! Checks the ring and the doorbell under every interleaving and weak ordering that loom models.
//! The futex here has no timeout, so a lost wake-up is a deadlock.

#[path = "../src/shm/doorbell.rs"]
mod doorbell;
#[path = "../src/shm/ring.rs"]
mod ring;

mod sync {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
    use loom::sync::{Condvar, Mutex};

    #[derive(Default)]
    pub struct Futex {
        pub word: AtomicU32,
        kernel: Mutex<()>,
        sleepers: Condvar,
    }

    impl Futex {
        pub fn wait(&self, expected: u32, _timeout: std::time::Duration) {
            let kernel = self.kernel.lock().unwrap();
            if self.word.load(Ordering::Relaxed) == expected {
                drop(self.sleepers.wait(kernel));
            }
        }

        pub fn wake(&self) {
            let _kernel = self.kernel.lock().unwrap();
            self.sleepers.notify_all();
        }
    }

    pub fn prefetch<T>(_line: &T) {}
    pub fn prefetch_to_write<T>(_line: &T) {}
}

use std::sync::Arc;
use std::time::Duration;

use doorbell::Doorbell;
use loom::thread;
use ring::{HEADER, Line, PAYLOAD, Reader, Writer};

type Memory = Arc<[Line]>;

fn model(check: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(check);
}

fn ring(lines: usize) -> (Writer<Memory>, Reader<Memory>) {
    let memory: Memory = (0..HEADER + lines).map(|_| Line::default()).collect();
    (Writer::new(memory.clone()).unwrap(), Reader::new(memory).unwrap())
}

/// Sends `messages` through a ring of `lines`. Either side sleeps whenever it cannot go on.
fn pass_through(lines: usize, messages: Vec<Vec<u8>>) {
    model(move || {
        let (mut writer, mut reader) = ring(lines);
        let bells = Arc::new([Doorbell::default(), Doorbell::default()]);
        let (sent, writers_bells) = (messages.clone(), bells.clone());
        let sender = thread::spawn(move || {
            let [own, peer] = &*writers_bells;
            for message in &sent {
                let mut rest = &message[..];
                while !rest.is_empty() {
                    rest = writer.write(rest);
                    peer.nudge();
                    if !rest.is_empty() {
                        peer.ring();
                        own.sleep(Duration::MAX, || writer.has_room());
                    }
                }
            }
            peer.ring();
        });
        let [peer, own] = &*bells;
        for expected in &messages {
            let mut message = Vec::new();
            while !reader.read(&mut message, || peer.ring()) {
                own.sleep(Duration::MAX, || reader.has_data());
            }
            assert_eq!(&message, expected);
        }
        sender.join().unwrap();
    });
}

#[test]
fn messages_arrive_whole_and_in_order_when_the_ring_wraps() {
    pass_through(2, vec![vec![1; 3], vec![2; 9], vec![3; 8]]);
}

#[test]
fn a_message_longer_than_the_ring_passes() {
    pass_through(1, vec![(0..PAYLOAD as u8 + 5).collect()]);
}

#[test]
fn a_sleeper_hears_each_of_two_writers() {
    model(|| {
        let bell = Arc::new(Doorbell::default());
        let spawn = |value: u8| {
            let ((mut writer, reader), bell) = (ring(1), bell.clone());
            let sender = thread::spawn(move || {
                writer.write(&[value]);
                bell.ring();
            });
            (sender, reader)
        };
        let ((first, mut one), (second, mut other)) = (spawn(1), spawn(2));
        let mut heard = Vec::new();
        while heard.len() < 2 {
            if !one.read(&mut heard, || ()) && !other.read(&mut heard, || ()) {
                bell.sleep(Duration::MAX, || one.has_data() || other.has_data());
            }
        }
        heard.sort();
        assert_eq!(heard, [1, 2]);
        first.join().unwrap();
        second.join().unwrap();
    });
}
