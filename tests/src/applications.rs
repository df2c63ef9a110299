//! Other people's MPI programs, as Debian ships them, each with an input for two ranks.

use std::fs;
use std::path::Path;

/// A program, its input file, and how to find its results.
pub struct Application {
    /// Its command line, in a directory that it has been [prepared](Self::prepare) for.
    pub command: &'static str,
    input: (&'static str, String),
    output: (&'static str, fn(&str) -> Vec<&str>),
}

impl Application {
    /// A box of Lennard-Jones liquid with `side`³ atoms.
    pub fn lammps(side: usize, steps: usize) -> Self {
        let input = format!(
            "units lj\nlattice sc 0.7\nregion cube block 0 {side} 0 {side} 0 {side}\ncreate_box 1 cube\n\
             create_atoms 1 box\nmass * 1\npair_style lj/cut 2.2\npair_coeff * * 1 1\nvelocity all create 1.1 2027\n\
             fix move all nve\nthermo 25\nthermo_style custom step temp pe press\nthermo_modify format float %.15g\n\
             run {steps}\n"
        );
        // The grid of processors, and the table of thermodynamic output.
        fn results(log: &str) -> Vec<&str> {
            let table =
                log.lines().skip_while(|line| !line.contains("Step")).take_while(|line| !line.contains("Loop time"));
            log.lines().filter(|line| line.contains("processor grid")).chain(table).collect()
        }
        Self { command: "lmp -in argon.in", input: ("argon.in", input), output: ("log.lammps", results) }
    }

    /// The HPC Challenge, sized by a matrix of this `order`.
    pub fn hpcc(order: usize) -> Self {
        Self::hpcc_on(2, order)
    }

    /// The same for another number of `ranks`.
    pub fn hpcc_on(ranks: usize, order: usize) -> Self {
        // It reads the first word of fixed lines. The blocks are of 20, on one row of ranks.
        let words = format!("- - - 8 1 {order} 1 20 0 1 1 {ranks} 16 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0\n");
        // The figures that depend neither on timing nor on a seed taken from the clock.
        fn results(summary: &str) -> Vec<&str> {
            let keys = [
                "Success=",
                "CommWorldProcs=",
                "HPL_N=",
                "HPL_Anorm",
                "HPL_Xnorm",
                "HPL_RnormI=",
                "PTRANS_residual=",
                "MPIFFT_N=",
            ];
            summary.lines().filter(|line| keys.iter().any(|key| line.starts_with(key))).collect()
        }
        Self { command: "hpcc", input: ("hpccinf.txt", words.replace(' ', "\n")), output: ("hpccoutf.txt", results) }
    }

    /// Writes the input.
    pub fn prepare(&self, dir: &Path) {
        fs::write(dir.join(self.input.0), &self.input.1).expect("the directory is writable");
    }

    /// The lines of its output that must be the same in every run.
    pub fn results(&self, dir: &Path) -> Vec<String> {
        let output = fs::read_to_string(dir.join(self.output.0)).expect("the program has run");
        self.output.1(&output).into_iter().map(str::to_owned).collect()
    }
}
