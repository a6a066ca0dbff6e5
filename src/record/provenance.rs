//! What made a result.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, System};

/// The build, the machine and the data behind a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provenance {
    /// The version of gibbsbench.
    pub version: String,
    /// Its compiler, target and profile, and a hash of its source.
    pub build: String,
    /// The processor.
    pub cpu: String,
    /// The SHA-256 of each data file, by the name of its copy in the result folder.
    pub data: BTreeMap<String, String>,
}

impl Provenance {
    /// Of this build on this machine.
    pub(crate) fn here(data: BTreeMap<String, String>) -> Self {
        static CPU: LazyLock<String> = LazyLock::new(|| {
            let brand = System::new().ok().and_then(|mut system| {
                system.refresh_cpu_list(CpuRefreshKind::nothing());
                Some(system.cpus().first()?.brand().trim().to_owned())
            });
            brand.unwrap_or_else(|| "unknown".into())
        });
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            build: env!("GIBBSBENCH_BUILD").into(),
            cpu: CPU.clone(),
            data,
        }
    }
}
