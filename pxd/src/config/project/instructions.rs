//! Reads a folder's AGENTS.md, with the files that it imports by `@path`.

use std::path::{Path, PathBuf};

use px_proto::Result;

use px_base::text::{Pattern, pattern};
use px_base::userfile;

const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_DEPTH: usize = 5;
const MAX_IMPORTS: usize = 32;
/// Imports share this, so that a large one cannot crowd out the instructions themselves.
const MAX_IMPORTED_BYTES: usize = 24 << 10;

/// Code in backticks, which is passed over, or an import.
static IMPORT: Pattern = pattern!(r"`[^`]*`|(?:^|[\s(*])@([^\s`]+)");

/// The instructions of `folder`, from the first of `roots` that has any. Nothing under `hidden` is imported.
pub fn read(roots: &[&Path], folder: &Path, hidden: &[PathBuf]) -> Result<Option<String>> {
    let mut places = roots.iter().flat_map(|&root| NAMES.map(|name| (root, root.join(folder).join(name))));
    let Some((root, file)) = places.find_map(|(root, file)| Some((root, file_within(root, &file)?))) else {
        return Ok(None);
    };
    let mut importer = Importer { root, hidden, visited: vec![file.clone()], bytes_left: MAX_IMPORTED_BYTES };
    Ok(userfile::read(&file)?.map(|text| importer.expand(&file, &text, 0)))
}

/// What [`read`] says in `text` about the imports that it left out, less the advice that is meant for the model.
pub fn failed_imports(text: &str) -> impl Iterator<Item = &str> {
    static NOTE: Pattern = pattern!(r"(?m)^\[px: (\S+ was not imported: [^;\n]*)(?:;.*)?\]$");
    NOTE.captures_iter(text).filter_map(|note| note.get(1)).map(|why| why.as_str())
}

/// The real path of a file. A repository's link to a file outside it must not get that file sent to the model.
pub fn file_within(root: &Path, file: &Path) -> Option<PathBuf> {
    file.canonicalize().ok().filter(|real| real.starts_with(root) && real.is_file())
}

struct Importer<'a> {
    root: &'a Path,
    hidden: &'a [PathBuf],
    /// A file is included once, however often it is named.
    visited: Vec<PathBuf>,
    bytes_left: usize,
}

impl Importer<'_> {
    /// `text` with each imported file after the line that names it.
    fn expand(&mut self, file: &Path, text: &str, depth: usize) -> String {
        let mut lines = Vec::new();
        let mut in_code = false;
        for line in text.lines() {
            in_code ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
            lines.push(line.to_owned());
            for name in IMPORT.captures_iter(line).filter(|_| !in_code).filter_map(|found| found.get(1)) {
                let name = name.as_str().trim_end_matches(|c| ".,;:!?)*。，".contains(c));
                match self.import(file, name, depth) {
                    Ok(imported) => lines.extend(imported),
                    Err(why) => lines.push(format!("[px: {name} was not imported: {why}]")),
                }
            }
        }
        lines.join("\n")
    }

    /// None if `name` is no file, as in `@types/node`, or was included before.
    fn import(&mut self, from: &Path, name: &str, depth: usize) -> Result<Option<String>, String> {
        let folders = from.parent().into_iter().chain([self.root]);
        let Some(path) = folders.map(|folder| folder.join(name)).find(|path| path.is_file()) else { return Ok(None) };
        let is_private = |file: &Path| {
            file.strip_prefix(self.root).is_ok_and(|within| within.iter().any(|part| part == ".git"))
                || self.hidden.iter().any(|hidden| file.starts_with(hidden))
        };
        let file = file_within(self.root, &path).filter(|file| !is_private(file));
        let file = file.ok_or("it is not one of the repository's files")?;
        if self.visited.contains(&file) {
            return Ok(None);
        }
        if depth >= MAX_DEPTH || self.visited.len() > MAX_IMPORTS {
            return Err("there are too many imports; read it if you need it".into());
        }
        self.visited.push(file.clone());
        let text = userfile::read(&file).map_err(|error| error.message)?.unwrap_or_default();
        self.bytes_left = self.bytes_left.checked_sub(text.len()).ok_or("it is too long; read it if you need it")?;
        let shown = file.strip_prefix(self.root).unwrap_or(&file).display();
        Ok(Some(format!("<file path=\"{shown}\">\n{}\n</file>", self.expand(&file, text.trim(), depth + 1))))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The instructions of `web` in a repository with these files, beside which lies the file `secret`.
    fn instructions(files: &[(&str, &str)]) -> String {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("repo");
        for (name, text) in [("../secret", "SECRET"), ("web/a", "")].iter().chain(files) {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        std::os::unix::fs::symlink("../../secret", root.join("web/AGENTS.md")).unwrap();
        read(&[&root], Path::new("web"), &[root.join("private")]).unwrap().unwrap()
    }

    #[test]
    fn an_import_follows_the_line_that_names_it_once() {
        let text = instructions(&[
            ("web/CLAUDE.md", "\u{feff}See @style.md.\r\nAnd (@style.md)\r\n"),
            ("web/style.md", "Be kind.\n@docs/deep.md\n"),
            ("docs/deep.md", "Go deep. @../web/CLAUDE.md"),
        ]);
        let deep = "<file path=\"docs/deep.md\">\nGo deep. @../web/CLAUDE.md\n</file>";
        let style = format!("<file path=\"web/style.md\">\nBe kind.\n@docs/deep.md\n{deep}\n</file>");
        assert_eq!(text, format!("See @style.md.\n{style}\nAnd (@style.md)"));
    }

    #[test]
    fn code_addresses_and_package_names_import_nothing() {
        let text = "Use `x @a` and @types/node, and mail me@a\n```\n@a\n```";
        assert_eq!(instructions(&[("web/CLAUDE.md", text)]), text);
    }

    #[test]
    fn nothing_is_read_from_outside_the_repositorys_files() {
        let imports = "@../../secret @AGENTS.md @../.git/config @../private/key";
        let text = instructions(&[("web/CLAUDE.md", imports), (".git/config", "SECRET"), ("private/key", "SECRET")]);
        assert!(!text.contains("SECRET") && text.matches("was not imported").count() == 4, "{text}");
    }

    #[test]
    fn an_import_that_is_too_long_is_named_and_crowds_nothing_out() {
        let text = instructions(&[("web/CLAUDE.md", "@big\nLast."), ("web/big", &"x".repeat(MAX_IMPORTED_BYTES + 1))]);
        assert_eq!(text, "@big\n[px: big was not imported: it is too long; read it if you need it]\nLast.");
    }
}
