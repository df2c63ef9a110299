//! What the launcher asks of the shim in this process.

use std::env;
use std::ffi::{OsString, c_int};
use std::sync::LazyLock;
use std::time::Duration;

use fatnode_node::settings::{self, BadSetting};

use crate::report;

pub struct Request {
    /// The application whose world this rank belongs to, if the world is to be split.
    pub app: Option<c_int>,
    pub profile: bool,
    pub progress: bool,
    watch: bool,
    pub join_timeout: Duration,
    init_env: Vec<(String, String)>,
}

/// The request, or `None` if the shim is only to pass calls on.
pub fn get() -> Option<&'static Request> {
    static REQUEST: LazyLock<Result<Request, String>> = LazyLock::new(Request::read);
    let request = REQUEST.as_ref().unwrap_or_else(|reason| report::fail(reason.clone()));
    (request.app.is_some() || request.profile || request.progress || request.watch).then_some(request)
}

impl Request {
    fn read() -> Result<Self, String> {
        let text = |error: BadSetting| error.to_string();
        let app = settings::APP.get().map_err(text)?.map(c_int::try_from).transpose();
        Ok(Self {
            app: app.map_err(|_| format!("{} must be at most {}", settings::APP.name, c_int::MAX))?,
            profile: settings::PROFILE.get().map_err(text)?.unwrap_or(false),
            progress: settings::PROGRESS.get().map_err(text)?.unwrap_or(false),
            watch: settings::WATCH.get().map_err(text)?.unwrap_or(false),
            join_timeout: Duration::from_secs(settings::JOIN_TIMEOUT.get().map_err(text)?.unwrap_or(60) as u64),
            init_env: settings::INIT_ENV.get().map_err(text)?.unwrap_or_default(),
        })
    }

    /// Runs `init` with the variables that MPI must see. The program's children will not inherit the request.
    pub fn in_init_env<T>(&self, init: impl FnOnce() -> T) -> T {
        for name in [
            settings::APP.name,
            settings::PROFILE.name,
            settings::PROGRESS.name,
            settings::WATCH.name,
            settings::INIT_ENV.name,
        ] {
            replace(name, None);
        }
        let saved: Vec<_> =
            self.init_env.iter().map(|(name, value)| (name, replace(name, Some(value.into())))).collect();
        let result = init();
        for (name, value) in saved.into_iter().rev() {
            replace(name, value);
        }
        result
    }
}

fn replace(name: &str, value: Option<OsString>) -> Option<OsString> {
    let previous = env::var_os(name);
    // SAFETY: this runs inside `MPI_Init`, which changes the environment itself, so no thread of the program may
    // use it meanwhile. glibc frees nothing when a variable is replaced or removed.
    unsafe {
        match value {
            Some(value) => env::set_var(name, value),
            None => env::remove_var(name),
        }
    }
    previous
}
