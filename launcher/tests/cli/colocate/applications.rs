//! Real applications, as Debian ships them.

use fatnode_tests::{Application, mpiexec};

use super::*;

#[test]
fn lammps_and_hpcc_fused_give_the_results_they_give_alone() {
    if is_mpich() {
        return skip("Debian builds LAMMPS and HPCC for Open MPI");
    }
    let single_threaded = |job: Job| job.env("OMP_NUM_THREADS", "1").env("OPENBLAS_NUM_THREADS", "1");
    let (applications, alone, fused) =
        ([Application::lammps(9, 100), Application::hpcc(200)], Desk::new(), Desk::new());
    for application in &applications {
        application.prepare(alone.0.path());
        application.prepare(fused.0.path());
        single_threaded(alone.at(mpiexec(2).words(application.command))).run().succeeded();
    }
    let results = |desk: &Desk| applications.each_ref().map(|application| application.results(desk.0.path()));
    let [lammps, hpcc] = results(&alone);
    assert_eq!(lammps.len(), 7);
    assert_eq!(hpcc[..2], ["Success=1", "CommWorldProcs=2"]);

    single_threaded(fused.colocate("-n 2 --progress hpcc : -n 2 --stdin argon.in lmp")).run().succeeded();
    assert_eq!(results(&fused), [lammps, hpcc]);
}
