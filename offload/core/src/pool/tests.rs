use std::os::unix::fs::MetadataExt;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const MIB: usize = 1 << 20;

/// What the kernel says the pool takes.
fn resident(pool: &Pool) -> usize {
    pool.0.file.file().metadata().unwrap().blocks() as usize * 512
}

fn pools(total: usize, members: usize) -> Vec<Pool> {
    let budget = Budget::new(total as u64, members).unwrap();
    (0..members).map(|_| Pool::new(&budget, true).unwrap()).collect()
}

fn take_all(pool: &Pool, len: usize) -> Vec<Lease> {
    std::iter::from_fn(|| pool.try_lease(len).unwrap()).collect()
}

#[test]
fn one_writer_among_120_gets_most_of_the_budget_and_the_others_keep_their_shares() {
    let pools = pools(120 * MIB, 120);
    let greedy = take_all(&pools[0], MIB / 4);
    assert_eq!(greedy.len(), 90 * 4 + 1);
    let shares: Vec<_> = pools[1..].iter().map(|pool| take_all(pool, MIB / 4)).collect();
    assert!(shares.iter().all(|share| share.len() == 1));
    assert_eq!(pools.iter().map(resident).sum::<usize>(), 120 * MIB);
}

#[test]
fn giving_back_a_part_of_a_huge_page_frees_it_and_keeps_the_rest() {
    let pool = &pools(8 * MIB, 1)[0];
    drop(pool.try_lease(8 * MIB).unwrap());
    let mut kept = pool.reuse(3 * MIB).unwrap();
    kept.fill(7);
    drop(pool.overdraw(6 * MIB).unwrap());
    assert!(resident(pool) <= 8 * MIB);
    assert!(kept.iter().all(|&byte| byte == 7));
}

#[test]
fn freed_memory_is_reused_without_growing() {
    let pool = &pools(64 * MIB, 1)[0];
    let first = pool.try_lease(5 * MIB + 1).unwrap().unwrap().offset();
    let before = resident(pool);
    assert_eq!(pool.reuse(5 * MIB + 1).unwrap().offset(), first);
    assert_eq!(resident(pool), before);
}

#[test]
fn scattered_free_memory_makes_way_for_a_large_lease() {
    let pool = &pools(8 * MIB, 1)[0];
    let kept: Vec<_> = take_all(pool, MIB).into_iter().step_by(2).collect();
    assert!(pool.reuse(4 * MIB).is_none());
    assert!(pool.try_lease(4 * MIB).unwrap().is_some());
    assert_eq!((kept.len(), resident(pool)), (4, 8 * MIB));
}

#[test]
fn an_overdraft_is_given_back() {
    let pool = &pools(4 * MIB, 1)[0];
    assert!(pool.try_lease(10 * MIB).unwrap().is_none());
    drop(pool.overdraw(10 * MIB).unwrap());
    assert_eq!(resident(pool), 4 * MIB);
}

#[test]
fn a_pool_above_its_fair_part_pays_for_the_overdraft_of_one_below() {
    let pools = pools(16 * MIB, 2);
    let hoard = take_all(&pools[0], MIB);
    drop(pools[1].overdraw(8 * MIB).unwrap());
    drop(hoard);
    assert_eq!((resident(&pools[0]), resident(&pools[1])), (8 * MIB, 8 * MIB));
}

#[test]
fn the_budget_that_a_refusal_names_is_enough() {
    let demands = [11 * MIB, 3 * MIB, 3 * MIB, 5 * MIB];
    let hold = |total| {
        let pools = pools(total, demands.len());
        pools.iter().zip(demands).map(|(pool, len)| pool.try_hold(len)).collect::<Result<Vec<_>>>().map(drop)
    };
    let Err(Error::PoolFull { needed, .. }) = hold(18 * MIB) else { panic!("the last demand does not fit") };
    assert_eq!(hold(needed as usize), Ok(()));
}

#[test]
fn more_than_the_node_has_is_refused_at_once() {
    let pool = &pools(MIB, 1)[0];
    for len in [1 << 50, usize::MAX] {
        assert!(pool.try_lease(len).unwrap().is_none());
        assert!(pool.overdraw(len).err().unwrap().to_string().contains("may not use that much"));
    }
}

#[test]
fn a_view_follows_the_pool_as_it_grows_and_refuses_what_lies_outside() {
    let pool = &pools(256 * MIB, 1)[0];
    let mut view = PoolView::open(pool.as_fd().try_clone_to_owned().unwrap()).unwrap();
    for len in [100, 70 * MIB] {
        let mut lease = pool.try_lease(len).unwrap().unwrap();
        lease[len - 1] = 42;
        let window = view.window(lease.offset(), len as u64).unwrap();
        // SAFETY: the window is mapped, and nothing writes to it.
        assert_eq!(unsafe { window.bytes.as_ref() }[len - 1], 42);
    }
    assert!(view.window(1 << 40, 8).is_err());
    assert!(view.window(64, u64::MAX).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn leases_keep_their_bytes_and_the_node_keeps_its_budget(
        steps in prop::collection::vec((0..3usize, 0..700_000usize, any::<prop::sample::Index>(), any::<bool>()), 1..80),
    ) {
        let pools = pools(3 * MIB, 3);
        let mut leases: Vec<(Lease, u8)> = Vec::new();
        for (step, (pool, len, victim, frees)) in steps.into_iter().enumerate() {
            if frees && !leases.is_empty() {
                leases.swap_remove(victim.index(leases.len()));
            } else if let Some(mut lease) = pools[pool].try_lease(len).unwrap() {
                lease.fill(step as u8);
                leases.push((lease, step as u8));
            }
            prop_assert!(pools.iter().map(resident).sum::<usize>() <= 3 * MIB);
        }
        prop_assert!(leases.iter().all(|(lease, mark)| lease.iter().all(|byte| byte == mark)));
    }

    #[test]
    fn a_copy_is_exact_at_any_alignment(
        from in 0..200usize,
        into in 0..200usize,
        least in prop::sample::select(&[0, MIB - 20_000, 4 * MIB - 20_000, 8 * MIB]),
        extra in 0..40_000usize,
        is_for_this_core: bool,
    ) {
        static SOURCE: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| (0..9 * MIB).map(|i| (i % 251) as u8 + 1).collect());
        let (len, copy) = (least + extra, if is_for_this_core { copy_for_this_core } else { copy_for_another_core });
        let mut target = vec![0; into + len + 1];
        copy(&SOURCE[from..from + len], &mut target[into..into + len]);
        prop_assert!(target[into..into + len] == SOURCE[from..from + len]);
        prop_assert!(target[..into].iter().all(|&byte| byte == 0) && target[into + len] == 0);
    }
}
