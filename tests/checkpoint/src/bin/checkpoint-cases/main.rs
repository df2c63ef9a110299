//! `checkpoint-cases DIR CASE...`: each case plays many jobs within one MPI job. Every rank stands
//! for a node with a disk of its own, `DIR/nodeK`.

mod crashes;
mod losses;
mod regions;
mod reshaping;
mod retention;
mod rig;
mod syncs;
mod timing;

use std::path::PathBuf;

use rig::Rig;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (root, cases) = (PathBuf::from(&arguments[0]), &arguments[1..]);
    let _single_threaded = cases.contains(&"unthreaded".into()).then(fatnode::mpi::initialize);
    fatnode::with_mpi(|world| {
        if cases == ["reshaping"] {
            reshaping::run(world, &root);
            return Ok(());
        }
        Rig::with(world, &root, |rig| {
            for case in cases {
                let run = match case.as_str() {
                    "unthreaded" => continue,
                    "regions" => regions::run,
                    "refusals" => regions::refusals,
                    "losses" => losses::nodes,
                    "racks" => losses::racks,
                    "damage" => losses::damage,
                    "retention" => retention::run,
                    "branches" => retention::branches,
                    "differential" => retention::differential,
                    "full-disks" => crashes::full_disks,
                    "crashes" => crashes::run,
                    "unheard" => timing::unheard_failure,
                    "timing" => timing::run,
                    "write-sample" => regions::write_sample,
                    "read-sample" => regions::read_sample,
                    unknown => panic!("no case {unknown}"),
                };
                run(rig);
            }
        });
        Ok(())
    });
}
