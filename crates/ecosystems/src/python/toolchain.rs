//! Where people keep their Pythons, and how a project asks for one.

use std::path::Path;

use crate::toolchain::{Manager, Toolchain, Version, text_of};
use px_base::fs::file_name;

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "python3",
    names: &["python"],
    version_files: &[".python-version"],
    range: ("pyproject.toml", required_versions),
    series_parts: 2,
    managers: &[
        Manager { variable: "UV_PYTHON_INSTALL_DIR", base: ".local/share/uv/python", versions: "", bin: "bin" },
        Manager { variable: "MISE_DATA_DIR", base: ".local/share/mise", versions: "installs/python", bin: "bin" },
        Manager { variable: "ASDF_DATA_DIR", base: ".asdf", versions: "installs/python", bin: "bin" },
        Manager { variable: "PYENV_ROOT", base: ".pyenv", versions: "versions", bin: "bin" },
    ],
    version_of,
};

fn required_versions(pyproject: &str) -> Option<String> {
    let document = toml::Value::Table(pyproject.parse().ok()?);
    let get = |path: &str| path.split('.').try_fold(&document, |value, key| value.get(key))?.as_str();
    get("project.requires-python").or(get("tool.poetry.dependencies.python")).map(String::from)
}

/// `python3` is a link to a name with the version, or else pyenv's shim for its global version.
fn version_of(program: &Path) -> Option<Version> {
    let folder = program.parent()?;
    if folder.ends_with("shims") {
        return Version::parse(text_of(&folder.with_file_name("version")).lines().next()?);
    }
    let real = program.canonicalize().ok()?;
    Version::parse(file_name(&real).strip_prefix("python").filter(|version| version.contains('.'))?)
}
