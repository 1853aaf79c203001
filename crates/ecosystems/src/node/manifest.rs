//! What `package.json` and the lock files say about running and installing.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::lock::managers;
use crate::Package;
use px_base::fs::beside;

pub struct Manifest<'a> {
    pub package: Package<'a>,
    json: Value,
}

pub struct Manager {
    pub name: &'static str,
    /// The version that `packageManager` names.
    pub pinned: Option<String>,
}

impl<'a> Manifest<'a> {
    pub fn read(package: Package<'a>) -> Option<Self> {
        Some(Self { package, json: serde_json::from_str(&package.text("package.json")).ok()? })
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.json["scripts"][name].as_str()
    }

    /// The scripts of an install that may write files outside `node_modules`. Git hooks are of no use here.
    pub fn generating_scripts(&self) -> impl Iterator<Item = &'static str> {
        let sets_up_git = |command: &str| ["husky", "hook", "pre-commit"].iter().any(|word| command.contains(word));
        let generates = move |name: &&str| self.script(name).is_some_and(|script| !script.split("&&").all(sets_up_git));
        ["install", "postinstall", "prepare"].into_iter().filter(generates)
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &String> {
        self.requirements().map(|(name, _)| name)
    }

    /// Where the dependencies such as `"lib": "file:../lib"` lie, in a tree that is at `root`.
    pub fn local_dependencies(&self, root: &Path) -> Vec<PathBuf> {
        let manifest = root.join(self.package.path("package.json"));
        let sources = self.requirements().filter_map(|(_, source)| source.as_str()?.strip_prefix("file:"));
        sources.map(|source| beside(&manifest, Path::new(source))).collect()
    }

    fn requirements(&self) -> impl Iterator<Item = (&String, &Value)> {
        ["dependencies", "devDependencies"].into_iter().filter_map(|list| self.json[list].as_object()).flatten()
    }

    /// The patterns of a workspace's members.
    fn member_patterns(&self) -> Vec<String> {
        let workspaces = &self.json["workspaces"];
        let listed = workspaces.as_array().or(workspaces["packages"].as_array()).into_iter().flatten();
        let yaml = yaml_rust2::YamlLoader::load_from_str(&self.package.text("pnpm-workspace.yaml")).unwrap_or_default();
        let for_pnpm = yaml.iter().filter_map(|document| document["packages"].as_vec()).flatten();
        listed.filter_map(Value::as_str).chain(for_pnpm.filter_map(|item| item.as_str())).map(String::from).collect()
    }

    pub fn members(&self) -> Vec<Package<'a>> {
        let patterns = self.member_patterns();
        let glob = |pattern: &str| {
            let pattern = pattern.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/');
            globset::GlobBuilder::new(pattern).literal_separator(true).build().ok().map(|glob| glob.compile_matcher())
        };
        let globs: Vec<_> =
            patterns.iter().filter_map(|pattern| Some((pattern.starts_with('!'), glob(pattern)?))).collect();
        let prefix = self.package.path("");
        let is_member = |folder: &&str| {
            let last =
                folder.strip_prefix(&prefix).and_then(|inside| globs.iter().rfind(|(_, glob)| glob.is_match(inside)));
            last.is_some_and(|(excluded, _)| !excluded)
        };
        let folders = self.package.files.iter().filter_map(|file| file.strip_suffix("/package.json"));
        folders.filter(is_member).map(|folder| self.package.at(folder)).collect()
    }

    /// The workspace that this package is a member of.
    pub fn workspace(&self) -> Option<Self> {
        let mut above = self.package.lineage().skip(1).filter_map(Self::read);
        above.find(|top| top.members().iter().any(|member| member.folder == self.package.folder))
    }

    pub fn manager(&self) -> Manager {
        if let Some(workspace) = self.workspace() {
            return workspace.manager();
        }
        let declared = self.json["packageManager"].as_str().and_then(|declared| declared.split_once('@'));
        let by_name = managers().find(|(_, manager)| declared.is_some_and(|(name, _)| name == *manager));
        let by_lock = managers().find(|(lock, _)| self.package.has(lock));
        let default = if self.package.has("pnpm-workspace.yaml") { "pnpm" } else { "npm" };
        let version = declared.filter(|_| by_name.is_some()).and_then(|(_, version)| version.split('+').next());
        let is_version = |version: &&str| {
            version.starts_with(|c: char| c.is_ascii_digit())
                && version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        };
        Manager {
            name: by_name.or(by_lock).map_or(default, |(_, name)| name),
            pinned: version.filter(is_version).map(String::from),
        }
    }
}
