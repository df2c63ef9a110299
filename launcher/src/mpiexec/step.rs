//! What a step of `srun` takes of the allocation. By default it takes all, and the next step waits for it.

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Step {
    /// All of its nodes.
    #[default]
    Whole,
    /// Any CPU, beside other steps, as the agents pin it. Of each node's memory, this many MiB.
    Overlapping { memory: u64 },
    /// CPUs of its own that Slurm chooses, with this many MiB for each.
    Exact { cpus_per_task: usize, memory_per_cpu: u64 },
}

impl Step {
    pub fn options(self) -> Vec<String> {
        let words = match self {
            Self::Whole => "--overcommit --whole".to_owned(),
            Self::Overlapping { memory } => format!("--overcommit --whole --overlap --mem={memory}M"),
            Self::Exact { cpus_per_task, memory_per_cpu } => {
                format!("--exact --cpus-per-task={cpus_per_task} --mem-per-cpu={memory_per_cpu}M")
            }
        };
        words.split(' ').map(str::to_owned).collect()
    }
}
