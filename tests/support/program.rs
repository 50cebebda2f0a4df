//! Where the server binaries are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Tessera,
    Redis,
    Valkey,
}

impl Program {
    /// The release that Tessera is compared with.
    fn release(self) -> &'static str {
        match self {
            Self::Tessera => env!("CARGO_PKG_VERSION"),
            Self::Redis => "8.8",
            Self::Valkey => "9.1",
        }
    }

    /// The name and release, as a table heading.
    pub fn title(self) -> String {
        format!("{self:?} {}", self.release())
    }

    /// The binary, or a sentence on how to get it.
    ///
    /// `TESSERA_SERVER`, `REDIS_SERVER` and `VALKEY_SERVER` come first. Otherwise Tessera is the
    /// one that Cargo built, and a peer is under `target/peers` or on the `PATH`.
    pub fn locate(self) -> Result<PathBuf, String> {
        static FOUND: [OnceLock<Result<PathBuf, String>>; 3] = [const { OnceLock::new() }; 3];
        FOUND[self as usize].get_or_init(|| self.search()).clone()
    }

    fn search(self) -> Result<PathBuf, String> {
        let name = format!("{self:?}").to_lowercase();
        let variable = format!("{}_SERVER", name.to_uppercase());
        let named = env::var_os(&variable).map(PathBuf::from);
        if self == Self::Tessera {
            return Ok(named.unwrap_or_else(|| env!("CARGO_BIN_EXE_tessera-server").into()));
        }
        let (binary, release) = (format!("{name}-server"), self.release());
        let prefix = format!("target/peers/{name}");
        let candidates = named.map(|path| vec![path]).unwrap_or_else(|| {
            let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join(&prefix).join("bin");
            let path = env::var_os("PATH").unwrap_or_default();
            let dirs = std::iter::once(installed).chain(env::split_paths(&path));
            dirs.map(|dir| dir.join(&binary)).collect()
        });
        candidates.into_iter().find(|path| is_release(path, release)).ok_or_else(|| {
            format!(
                "{} was not found. Name its binary in {variable}, put it on the PATH, or run \
                 `micromamba create -y -p ./{prefix} -c conda-forge {binary}={release}`.",
                self.title()
            )
        })
    }
}

fn is_release(binary: &Path, release: &str) -> bool {
    let output = Command::new(binary).arg("--version").output();
    output.is_ok_and(|out| String::from_utf8_lossy(&out.stdout).contains(&format!("v={release}.")))
}
