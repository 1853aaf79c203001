//! Java and Kotlin: Maven and Gradle.

mod condense;
mod mutations;
mod project;
mod source;

use std::path::Path;

use super::{Cache, Ecosystem};
use px_base::fs::file_name;
use px_base::text::{Pattern, pattern};

static CANNOT_START: Pattern = pattern!(
    r"Could not resolve (dependencies|all )|could not be resolved|Non-resolvable (parent|import) POM",
    r"|JAVA_HOME (environment variable )?is (not|set to an invalid)|(invalid (target|source) release|release version \d+ not supported)",
    r"|Plugin \[id: .* was not found|Unsupported class file major version|Cannot find a Java installation"
);
static RUNNER: Pattern = pattern!(r"^\$ .*\b(mvnw?|gradlew?)\b");

pub static JVM: Ecosystem = Ecosystem {
    name: "Maven, Gradle",
    programs: &["mvn", "./mvnw", "gradle", "./gradlew"],
    manifests: &["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
    infer: project::infer,
    declares_dependencies: |path| {
        ["pom.xml", "build.gradle", "build.gradle.kts", "libs.versions.toml"].contains(&file_name(Path::new(path)))
    },
    outputs: &["target", "build", ".gradle", ".kotlin"],
    is_build_cache: |folder| folder.ends_with(".gradle"),
    build: None,
    environment: project::environment,
    installed: |_| Vec::new(),
    reusable: |_| Vec::new(),
    launchers: |_| None,
    install: project::install,
    cannot_start: Some(&CANNOT_START),
    runner: Some(&RUNNER),
    junit: &["**/target/*-reports/TEST-*.xml", "**/build/test-results/**/TEST-*.xml"],
    hooked: project::hooked,
    shimmed: &[],
    hooks: &[],
    parsers: &[],
    formats: &[&condense::MAVEN, &condense::GRADLE, &condense::FRAMES],
    caches: &[
        Cache::Home { program: "mvn", variable: "", base: ".m2", parts: &["repository", "wrapper"] },
        Cache::Home {
            program: "gradle",
            variable: "GRADLE_USER_HOME",
            base: ".gradle",
            parts: &["caches", "wrapper", "daemon", "native", "notifications", "workers", ".tmp"],
        },
    ],
    source: &source::SOURCE,
};
