//! PHP's command, and its packages.

use serde_json::Value;

use crate::locks::{Declared, Locking};
use crate::source::settings::without_mark;
use crate::{Package, Setup, Suggestion};

const SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

pub static LOCKING: Locking =
    Locking { manifest: "composer.json", locks: &[("composer.lock", "composer update --minimal-changes")], read };

/// Without PHP on the machine, the project's other languages can still be tested.
pub fn infer(package: Package) -> Option<Suggestion> {
    let first_test = package.paths().find(|path| path.ends_with("Test.php") && !path.starts_with("vendor/"))?;
    let (folder, _) = first_test.split_once('/').unwrap_or((".", ""));
    if !package.has("composer.json") && !package.has_any(&SETTINGS) {
        return None;
    }
    package.env.which("php")?;
    let program = match package.text("composer.json") {
        manifest if manifest.contains("\"pestphp/pest\"") => "vendor/bin/pest",
        manifest if manifest.contains("\"phpunit/phpunit\"") => "vendor/bin/phpunit",
        _ => package.env.which("phpunit").map(|_| "phpunit")?,
    };
    let command =
        if package.has_any(&SETTINGS) { program.into() } else { format!("{program} {}", crate::quoted(folder)) };
    Some(package.suggest(&command, first_test, "is a test"))
}

/// With settings, PHPUnit looks only in the folders that they list.
pub fn is_named_by(top: Package, member: Package) -> bool {
    !top.has_any(&SETTINGS) || top.names(member, &SETTINGS)
}

pub fn reusable(setup: &Setup) -> Vec<String> {
    if setup.package.has("composer.json") { vec![setup.package.path("vendor")] } else { Vec::new() }
}

/// A library has no lock file, and so would ask the registry each time. For it, the checkout's packages will do.
pub fn install(setup: &Setup) -> Option<String> {
    let package = setup.package;
    let manifest = package.has("composer.json").then(|| package.text("composer.json"))?;
    let needs_packages = read(&manifest, "").is_none_or(|declared| !declared.requirements.is_empty());
    let has_packages = setup.home().join("vendor/autoload.php").exists() && !setup.manifests_changed;
    let command =
        if package.has("composer.lock") || (needs_packages && !has_packages) { "install" } else { "dump-autoload" };
    let is_needed = needs_packages || manifest.contains("\"autoload");
    is_needed.then(|| package.script(&format!("COMPOSER_ALLOW_SUPERUSER=1 composer {command} --no-interaction")))
}

/// Whether the autoloader lists each class, and so has to be made again when the sources change.
pub fn maps_classes(package: Package) -> bool {
    package.text("composer.json").contains("\"classmap\"")
}

fn read(manifest: &str, _lock: &str) -> Option<Declared> {
    let manifest: Value = serde_json::from_str(without_mark(manifest)).ok()?;
    let lists = ["require", "require-dev"].into_iter().filter_map(|key| manifest[key].as_object());
    // A name with no vendor is PHP itself, or one of its extensions.
    let packages = lists.flatten().filter(|(name, _)| name.contains('/'));
    let requirements = packages.map(|(name, version)| (name.clone(), version.to_string())).collect();
    Some(Declared { name: manifest["name"].as_str().unwrap_or_default().into(), requirements })
}
