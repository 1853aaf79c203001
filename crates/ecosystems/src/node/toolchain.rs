//! Where people keep their versions of Node.js, and how a project asks for one.

use std::path::Path;

use serde_json::Value;

use crate::toolchain::{Manager, Toolchain, Version, text_of};
use px_base::text::{Pattern, pattern};

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "node",
    names: &["node", "nodejs"],
    version_files: &[".nvmrc", ".node-version"],
    range: ("package.json", required_versions),
    series_parts: 1,
    managers: &[
        Manager { variable: "VOLTA_HOME", base: ".volta", versions: "tools/image/node", bin: "bin" },
        Manager { variable: "FNM_DIR", base: ".local/share/fnm", versions: "node-versions", bin: "installation/bin" },
        Manager { variable: "MISE_DATA_DIR", base: ".local/share/mise", versions: "installs/node", bin: "bin" },
        Manager { variable: "ASDF_DATA_DIR", base: ".asdf", versions: "installs/nodejs", bin: "bin" },
        Manager { variable: "NVM_DIR", base: ".nvm", versions: "versions/node", bin: "bin" },
    ],
    version_of,
};

fn required_versions(manifest: &str) -> Option<String> {
    let manifest: Value = serde_json::from_str(manifest).ok()?;
    manifest["engines"]["node"].as_str().map(String::from)
}

/// Node.js is installed with its headers, which hold its version.
fn version_of(program: &Path) -> Option<Version> {
    static PART: Pattern = pattern!(r"(?m)^#define NODE_(?:MAJOR|MINOR|PATCH)_VERSION ([0-9]+)");
    let real = program.canonicalize().ok()?;
    let header = text_of(&real.parent()?.with_file_name("include/node/node_version.h"));
    let parts: Vec<&str> = PART.captures_iter(&header).map(|found| found.extract::<1>().1[0]).collect();
    Version::parse(&parts.join("."))
}
