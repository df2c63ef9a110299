//! A command with a time limit, whose processes can all be found and never outlive it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use tempfile::TempDir;

/// Every process of a job inherits this variable, with a value that no other job has.
const MARK: &str = "TEST_JOB_MARK";

/// A command to run.
pub struct Job {
    command: Command,
    limit: Duration,
}

impl Job {
    /// Runs `program` with a limit of a minute, and with Open MPI willing to run as root.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.stdin(Stdio::null()).process_group(0);
        Self { command, limit: Duration::from_secs(60) }
            .env("OMPI_ALLOW_RUN_AS_ROOT", "1")
            .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
            .env("RUST_BACKTRACE", "0")
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.with(|command| command.args(arguments))
    }

    /// Adds the arguments in `words`, which are separated by spaces.
    pub fn words(self, words: &str) -> Self {
        self.args(words.split_whitespace())
    }

    /// Adds the command line of `other`, and takes over its variables.
    pub fn command_of(self, other: &Job) -> Self {
        let variables = other.command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        self.with(|command| command.envs(variables)).arg(other.command.get_program()).args(other.command.get_args())
    }

    /// Sets a variable.
    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.with(|command| command.env(name, value))
    }

    /// Changes anything else about the command.
    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.command);
        self
    }

    /// Sets the time limit.
    pub fn limit_s(mut self, seconds: u64) -> Self {
        self.limit = Duration::from_secs(seconds);
        self
    }

    /// Starts the command.
    pub fn spawn(mut self) -> Running {
        let logs = tempfile::tempdir().expect("a temporary directory");
        let log = |name| fs::File::create(logs.path().join(name)).expect("a log file");
        self.command.env(MARK, logs.path()).stdout(log("out")).stderr(log("err"));
        let child = self.command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", self.command));
        Running { child, logs, deadline: Instant::now() + self.limit }
    }

    /// Runs the command to its end.
    #[track_caller]
    pub fn run(self) -> Finished {
        self.spawn().wait()
    }
}

/// A started command. Dropping it kills all its processes.
pub struct Running {
    child: Child,
    logs: TempDir,
    deadline: Instant,
}

impl Running {
    /// Signals the command itself.
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).expect("the command is not reaped yet");
    }

    /// Whether the command itself has ended.
    pub fn has_ended(&self) -> bool {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(Pid::from_raw(self.child.id() as i32)), flags) != Ok(WaitStatus::StillAlive)
    }

    /// Standard output so far.
    pub fn stdout(&self) -> String {
        self.log("out")
    }

    /// Standard error so far.
    pub fn stderr(&self) -> String {
        self.log("err")
    }

    fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join(name)).expect("a log file")).into_owned()
    }

    /// The live processes that descend from the command, itself included.
    pub fn processes(&self) -> Vec<Pid> {
        let mark = format!("{MARK}={}", self.logs.path().display());
        let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
        entries
            .filter_map(|entry| {
                let pid = entry.file_name().to_str()?.parse().ok()?;
                let environment = fs::read(entry.path().join("environ")).ok()?;
                environment.split(|&byte| byte == 0).any(|pair| pair == mark.as_bytes()).then(|| Pid::from_raw(pid))
            })
            .collect()
    }

    /// Waits for the command to end, and panics at its time limit.
    #[track_caller]
    pub fn wait(&mut self) -> Finished {
        loop {
            if let Some(status) = self.child.try_wait().expect("the command is our child") {
                let code = status.code().or(status.signal().map(|signal| 128 + signal)).expect("it has ended");
                return Finished { code, stdout: self.stdout(), stderr: self.stderr() };
            }
            assert!(Instant::now() < self.deadline, "out of time\n{}\n{}", self.stdout(), self.stderr());
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        for pid in self.processes() {
            let _ = kill(pid, Signal::SIGKILL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Finished {
    /// Its exit status, or 128 plus the signal that killed it.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Asserts success.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, 0, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts failure, with `message` on standard error.
    #[track_caller]
    pub fn failed_with(self, message: &str) -> Self {
        let as_expected = self.code != 0 && self.stderr.contains(message);
        assert!(as_expected, "expected {message:?}, got status {}\n{}\n{}", self.code, self.stdout, self.stderr);
        self
    }
}

/// Waits up to half a minute for `condition`, and panics with `what` if it stays false.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
