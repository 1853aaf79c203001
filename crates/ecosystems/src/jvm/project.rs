//! The commands of Maven and Gradle.

use crate::package::{has_name, quoted};
use crate::relocation::append;
use crate::source::file_name;
use crate::{Package, Relocation, Setup, Suggestion};
use px_base::env::Env;
use px_base::text::{Pattern, pattern};

const GRADLE_BUILDS: [&str; 2] = ["build.gradle", "build.gradle.kts"];
const GRADLE_SETTINGS: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];

pub fn infer(package: Package) -> Option<Suggestion> {
    let in_test_sources = |path: &str| {
        let sets = path.split("src/").skip(1).filter_map(|rest| rest.split('/').next());
        sets.chain(path.split('/').next()).any(|set| set == "test" || set.ends_with("Test"))
    };
    let is_source = |path: &str| [".java", ".kt", ".groovy", ".scala"].iter().any(|kind| path.ends_with(kind));
    if !package.paths().any(|path| is_source(path) && in_test_sources(path)) {
        return None;
    }
    match (maven(package), gradle(package)) {
        (Some(maven), Some(gradle)) => Some(match (package.ci_file_with("gradle"), package.ci_file_with("mvn")) {
            (Some(file), None) => {
                Suggestion { reason: format!("{file} runs Gradle"), ..gradle }.instead_of(Some(maven.command))
            }
            _ => maven.instead_of(Some(gradle.command)),
        }),
        (maven, gradle) => maven.or(gradle),
    }
}

/// A module is built from the top of its reactor, which has the modules that it depends on.
fn maven(package: Package) -> Option<Suggestion> {
    let top = package.lineage().filter(|above| above.has("pom.xml")).last().filter(|_| package.has("pom.xml"))?;
    let module = package.folder.strip_prefix(&top.path("")).filter(|module| !module.is_empty());
    let module = module.filter(|_| top.text("pom.xml").contains("<module>"));
    let (top, only) = module.map_or((package, String::new()), |module| (top, format!(" -pl {} -am", quoted(module))));
    Some(top.suggest(&format!("{} -B test{only}", launcher(top, "mvnw", "mvn")), "pom.xml", "has tests"))
}

fn gradle(package: Package) -> Option<Suggestion> {
    let file = GRADLE_BUILDS.into_iter().chain(GRADLE_SETTINGS).find(|file| package.has(file))?;
    let top = gradle_root(package);
    let module = package.folder.strip_prefix(&top.path("")).filter(|module| !module.is_empty());
    let only = module.map(|module| format!(" -p {}", quoted(module))).unwrap_or_default();
    Some(top.suggest(&format!("{}{only} test --continue", launcher(top, "gradlew", "gradle")), file, "has tests"))
}

fn gradle_root(package: Package) -> Package {
    package.lineage().find(|above| above.has_any(&GRADLE_SETTINGS)).unwrap_or(package)
}

/// Whether the build that `top` belongs to takes in `member`.
pub fn is_in_build(top: Package, member: Package) -> bool {
    let name = file_name(member.folder);
    let root = gradle_root(top);
    let is_a_module = member.lineage().skip(1).any(|above| lists_module(&above.text("pom.xml"), name));
    is_a_module || GRADLE_SETTINGS.iter().any(|file| includes_project(&root.text(file), name))
}

fn lists_module(pom: &str, name: &str) -> bool {
    let Ok(document) = roxmltree::Document::parse(pom) else { return pom.contains(name) };
    let mut modules = document.descendants().filter(|node| matches!(node.tag_name().name(), "module" | "subproject"));
    modules.any(|module| has_name(module.text().unwrap_or_default(), name))
}

/// Settings that search for their projects are taken to include all. Gradle does not test an included build.
fn includes_project(settings: &str, name: &str) -> bool {
    static SEARCHES: Pattern = pattern!(r"[eE]ach|\bfor\s*\(|listFiles|\bapply\W+from");
    static LEFT_ASIDE: Pattern = pattern!(r"^\s*(?://|/?\*|includeBuild)");
    let mut lines = settings.lines().filter(|line| !LEFT_ASIDE.is_match(line));
    lines.any(|line| has_name(line, name) || SEARCHES.is_match(line))
}

fn launcher(package: Package, wrapper: &str, program: &str) -> String {
    if package.has(wrapper) { format!("./{wrapper}") } else { program.into() }
}

/// Both tools find out what they need only by running, so an offline run is preceded by one with the network.
pub fn install(setup: &Setup) -> Option<String> {
    let package = setup.package;
    if !package.has("pom.xml") || setup.commands.contains("gradle") {
        return setup.if_offline(&format!("{} -q testClasses", launcher(package, "gradlew", "gradle")));
    }
    // Surefire fetches its provider for JUnit only once it has found a test class. Tests that do not compile are a task.
    let maven = format!("{} -B -q", launcher(package, "mvnw", "mvn"));
    let no_method = "-Dtest='*#pxNoSuchTest' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false";
    setup.if_offline(&format!("{maven} dependency:go-offline && {{ {maven} test {no_method} || true; }}"))
}

/// A Gradle daemon that is already up runs outside the sandbox, and in another environment.
pub fn environment(env: Env, _: &Relocation, _script: &str) -> Env {
    const OPTION: &str = "-Dorg.gradle.daemon=false";
    let has_it = env.get("GRADLE_OPTS").is_some_and(|options| options.contains(OPTION));
    if has_it { env } else { append(env, "GRADLE_OPTS", OPTION) }
}

/// Maven goes on to the next module after a failure, and Gradle takes no result from its cache.
pub fn hooked(env: Env, probe: &str) -> Env {
    static METHOD: Pattern = pattern!(r"^([\w.$]+)::(\w+)(?:[(\[].*)?$");
    let only = std::fs::read_to_string(format!("{probe}/results/only")).unwrap_or_default();
    let names = only.lines().filter_map(|name| METHOD.captures(name));
    let methods: Vec<_> = names.map(|name| format!("{}#{}", &name[1], &name[2])).collect();
    let selection =
        format!("-Dtest={} -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false", methods.join(","));
    let env = if methods.is_empty() { env } else { append(env, "MAVEN_OPTS", &selection) };
    let env = append(env, "MAVEN_OPTS", "-Dmaven.test.failure.ignore=true -Dmaven.build.cache.enabled=false");
    append(env, "GRADLE_OPTS", "-Dorg.gradle.caching=false")
}
